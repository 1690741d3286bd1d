"""Runs the loomtune program, and calls the modules that it writes."""

import argparse
import contextlib
import ctypes
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from native import Array, BenchError, repeater
from timing import Contestant, wait_until_idle

BUILD = Path(__file__).resolve().parent.parent / "build"
CORES = len(os.sched_getaffinity(0))
MEMORY_SAMPLE_SECONDS = 0.25
LEAST_RESUMED_SHARE = 0.1  # of a budget: less is not worth another run
UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def duration(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)(ms|s|m|h)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 90s or 10m")
    return float(match[1]) * UNIT_SECONDS[match[2]]


def counts(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d*(,[1-9]\d*)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of counts such as 1,4")
    return [int(count) for count in text.split(",")]


def make_parser(description: str | None, time_budget: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--loomtune", type=Path, default=BUILD / "bin/loomtune", help="the program to measure")
    add("--time-budget", type=duration, default=time_budget, help="of each run (%(default)s)")
    add("--threads", type=counts, default=sorted({1, CORES}), help="a list (1,all cores)")
    return parser


def run_main(main: Callable[[], None]) -> None:
    """Runs a script so that its lines appear as they come, even through a pipe."""
    with (
        open(sys.stdout.fileno(), "w", buffering=1, closefd=False) as lines,
        contextlib.redirect_stdout(lines),
    ):
        try:
            main()
        except (BenchError, OSError) as error:
            sys.exit(f"error: {error}")


@dataclass(frozen=True)
class Outcome:
    report: dict[str, Any]
    wall_seconds: float
    peak_bytes: int

    def describe_tuning(self, budget_seconds: float) -> str:
        trials = self.report["trials"]
        return (
            f"{trials} trials ({self.report['failed']} failed) in {self.wall_seconds:.1f} s, "
            f"{self.wall_seconds / budget_seconds:.1%} of the budget, "
            f"{trials / self.wall_seconds:.1f} trials/s, peak {self.peak_bytes / 2**20:.0f} MiB"
        )


def _resident_bytes(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total


@dataclass(frozen=True)
class Loomtune:
    program: Path
    threads: int
    folder: Path  # for the log, the modules and the program's messages

    @property
    def log(self) -> Path:
        return self.folder / "log.jsonl"

    def call(self, *arguments: str | Path) -> Outcome:
        command = [str(word) for word in (self.program.absolute(), *arguments)]
        command += ["--threads", str(self.threads), "--json"]
        self.folder.mkdir(parents=True, exist_ok=True)
        messages = self.folder / f"{arguments[0]}.txt"
        wait_until_idle()
        peak_bytes = 0
        start = time.perf_counter()
        with tempfile.TemporaryFile() as stdout, messages.open("w") as stderr:
            with subprocess.Popen(command, stdout=stdout, stderr=stderr) as child:
                root = psutil.Process(child.pid)
                while child.returncode is None:
                    peak_bytes = max(peak_bytes, _resident_bytes(root))
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        child.wait(MEMORY_SAMPLE_SECONDS)
            wall_seconds = time.perf_counter() - start
            if child.returncode != 0:
                tail = "\n".join(messages.read_text(errors="replace").splitlines()[-10:])
                raise BenchError(f"{shlex.join(command)} ended with {child.returncode}:\n{tail}")
            stdout.seek(0)
            return Outcome(json.load(stdout), wall_seconds, peak_bytes)

    def tune(self, source: Sequence[str], seconds: float, output: Path) -> Outcome:
        budget = f"{seconds:g}s"
        return self.call(
            "tune", *source, "--time-budget", budget, "--log", self.log, "--output", output
        )

    def spent(self) -> dict[str, float]:
        """Sums the tuning that the log has had, over all calls."""
        ledger = self.folder / "spent.json"
        if ledger.exists() and self.log.exists():
            return dict(json.loads(ledger.read_text()))
        return {"budget_seconds": 0, "seconds": 0, "trials": 0, "failed": 0}

    def _spend(self, source: Sequence[str], seconds: float, module: Path) -> None:
        print(f"  tuning for {seconds:g} s; progress goes to {self.folder / 'tune.txt'}")
        spent, start = self.spent(), time.monotonic()
        try:
            outcome = self.tune(source, seconds, module)
            print(f"  {outcome.describe_tuning(seconds)}")
            spent["trials"] += outcome.report["trials"]
            spent["failed"] += outcome.report["failed"]
        except BaseException:  # the log keeps an interrupted run's trials, so they count
            seconds = time.monotonic() - start
            (module / "manifest.json").unlink(missing_ok=True)
            raise
        finally:
            spent["budget_seconds"] += seconds
            spent["seconds"] += time.monotonic() - start
            (self.folder / "spent.json").write_text(json.dumps(spent))

    def _compile_if_stale(self, module: Path, *flags: str | Path) -> Path:
        plugins = self.program.resolve().parent.parent.glob("lib*/loomtune/**/*.so")
        built = max(path.stat().st_mtime for path in (self.program, *plugins))
        manifest = module / "manifest.json"
        if not manifest.exists() or manifest.stat().st_mtime < built:
            self.call("compile", *flags, "--output", module)
        return module

    def untuned_module(self, source: Sequence[str]) -> Path:
        return self._compile_if_stale(self.folder / "untuned", *source)

    def tuned_module(self, source: Sequence[str], budget_seconds: float) -> Path | None:
        """Tunes for what earlier calls have left of the budget. None if it never was tuned."""
        module = self.folder / "tuned"
        left = budget_seconds - self.spent()["budget_seconds"]
        if left > LEAST_RESUMED_SHARE * budget_seconds:
            self._spend(source, left, module)
        if not self.log.exists():
            return None
        return self._compile_if_stale(module, *source, "--log", self.log)


class _Options(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("threads", ctypes.c_int))


def _addresses(arrays: Sequence[Array]) -> ctypes.Array[ctypes.c_void_p]:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


@contextlib.contextmanager
def open_module(
    folder: Path, threads: int, inputs: Sequence[Array], outputs: Sequence[Array]
) -> Iterator[Contestant]:
    library = ctypes.CDLL(str(folder.absolute() / "model.so"))
    library.model_error_text.restype = ctypes.c_char_p
    library.model_destroy.restype = None
    if (library.model_input_count(), library.model_output_count()) != (len(inputs), len(outputs)):
        raise BenchError(f"{folder} should have {len(inputs)} inputs and {len(outputs)} outputs")
    instance = ctypes.c_void_p()
    options = _Options(ctypes.sizeof(_Options), threads)
    weights = bytes(folder / "model.weights")
    if status := library.model_create(weights, ctypes.byref(options), ctypes.byref(instance)):
        raise BenchError(f"{folder}: {library.model_error_text(status).decode()}")
    repeat = repeater(
        "repeat_module", library.model_run, instance, _addresses(inputs), _addresses(outputs)
    )
    try:
        yield Contestant.writing_to(f"loomtune, {folder.name}", repeat, outputs)
    finally:
        library.model_destroy(instance)
