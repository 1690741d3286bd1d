"""Measures how busy one loomtune keeps many workers.

The search, the cost model and the builds are real. The workers are simulated: each speaks the
protocol, and sleeps for 0.5 to 1.5 times the trial time, as a slow board would be occupied.
"""

import argparse
import json
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from native import BenchError
from product import BUILD, CORES, counts, duration, run_main

# A worker has no work until the default schedule is timed and the first rounds are built.
WARM_UP_SECONDS = 3.0
WARM_UP_TRIALS = 4
LONGEST_REQUEST_TRIALS = 3  # a duel has two entrants


@dataclass(frozen=True)
class Usage:
    busy: float
    trials_per_second: float
    cores: float


def cpu_seconds(process: int) -> float:
    """Of the process and its builders; simulated workers are left out."""
    total = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, tail = path.read_text().rpartition(") ")
        except OSError:
            continue
        fields = tail.split()
        if "(loomtune" in head and process in (int(head.split()[0]), int(fields[1])):
            total += int(fields[11]) + int(fields[12])
    return total / os.sysconf("SC_CLK_TCK")


def read_usage(journal: Path, count: int, start: float, end: float, cores: float) -> Usage:
    busy, trials = 0.0, 0
    for line in journal.read_text().splitlines():
        _, first, last, _, rival = line.split()
        busy += max(0, min(float(last), end) - max(float(first), start))
        trials += rival == "0" and start <= float(last) < end
    return Usage(busy / count / (end - start), trials / (end - start), cores)


def measure(options: argparse.Namespace, count: int, trial_ms: int, folder: Path) -> Usage:
    journal, config = folder / "journal", folder / "config.yaml"
    worker = options.loomtune.resolve().with_name("simulated-worker")
    argv = [str(worker), str(trial_ms), str(journal)]
    runner = {"name": "command", "argv": argv, "route": "as-is", "count": count}
    config.write_text(json.dumps({"runner": runner, "log": "log.jsonl", "budget": {"time": "1h"}}))
    command = [options.loomtune, "tune", config, "--workload", options.workload]
    with (
        (folder / "messages").open("w") as messages,
        subprocess.Popen(command, stdout=messages, stderr=messages) as tuner,
    ):
        try:
            time.sleep(WARM_UP_SECONDS + WARM_UP_TRIALS * trial_ms / 1000)
            start, used = time.monotonic(), cpu_seconds(tuner.pid)
            time.sleep(options.window)
            end, used = time.monotonic(), cpu_seconds(tuner.pid) - used
            time.sleep(LONGEST_REQUEST_TRIALS * trial_ms / 1000)  # a request is noted at its end
            if tuner.poll() is not None:
                raise BenchError(f"loomtune ended early: {(folder / 'messages').read_text()}")
        finally:
            tuner.send_signal(signal.SIGINT)
    return read_usage(journal, count, start, end, used / (end - start))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--loomtune", type=Path, default=BUILD / "bin/loomtune", help="the program to measure")
    add("--workers", type=counts, default="16,64,256", help="a list (%(default)s)")
    add("--trial-ms", type=counts, default="250,1000,2000", help="a list (%(default)s)")
    add("--window", type=duration, default="15s", help="measured, after a warm-up (%(default)s)")
    add("--workload", default="matmul:m=128,n=768,k=768", help="(%(default)s)")
    options = parser.parse_args()
    print(f"{options.workload}, simulated workers, {CORES} cores for the search and the builds")
    print("workers  trial ms    busy  trials/s  cores used")
    for count in options.workers:
        for trial_ms in options.trial_ms:
            with tempfile.TemporaryDirectory() as name:
                usage = measure(options, count, trial_ms, Path(name))
            print(
                f"{count:7}  {trial_ms:8}  {usage.busy:6.1%}  "
                f"{usage.trials_per_second:8.1f}  {usage.cores:10.2f}"
            )


if __name__ == "__main__":
    run_main(main)
