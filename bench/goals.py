"""Measures loomtune against each of its speed goals, and says which are met."""

import argparse
import dataclasses
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import layouts
import network
import operators
import verdicts
from native import BenchError
from peers import versions
from product import BUILD, duration, make_parser, run_main
from workloads import LARGE_MATMULS, WORKLOADS

SECTIONS = ("networks", "unseen", "operators", "peak", "start", "layouts")


@dataclasses.dataclass(frozen=True)
class Case:
    section: str
    name: str
    threads: int
    measure: Callable[[], dict[str, Any]]

    def __str__(self) -> str:
        return f"{self.section}: {self.name}, threads={self.threads}"


def sections(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(SECTIONS):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is none of {', '.join(SECTIONS)}")
    return text.split(",")


def parse_options() -> argparse.Namespace:
    parser = make_parser(__doc__, time_budget="10m")
    add = parser.add_argument
    add("--unseen-budget", type=duration, help="of each unseen network (--time-budget)")
    add("--operator-budget", type=duration, default="60s", help="of each operator (%(default)s)")
    add("--no-tune", action="store_true", help="time what --work holds, and tune no further")
    add("--timing", type=duration, default="15s", help="of a network's turns (%(default)s)")
    add("--sections", type=sections, default=SECTIONS, help=f"a list ({','.join(SECTIONS)})")
    add("--only", default="", help="cases whose names contain one of these, as in bert,conv")
    add("--report", action="store_true", help="measure nothing; print the results in --work")
    add("--work", type=Path, default=BUILD / "bench", help="keeps everything (build/bench)")
    add("--exports", type=Path, default=BUILD / "models", help="from export_models.py")
    onednn = Path(sys.prefix) / "onednn/lib/libdnnl.so.3"
    add("--onednn", type=Path, default=onednn, help="the library (%(default)s)")
    options = parser.parse_args()
    if options.unseen_budget is None:
        options.unseen_budget = options.time_budget
    if options.no_tune:
        options.time_budget = options.unseen_budget = options.operator_budget = 0
    return options


def compare_layouts(name: str, threads: int, options: argparse.Namespace) -> dict[str, Any]:
    own = {"work": options.work / "layouts", "batch_size": "1", "blocks": [8, 16]}
    ratio = layouts.compare(name, threads, argparse.Namespace(**vars(options) | own))
    return {"layouts": ratio}


def list_cases(threads: int, options: argparse.Namespace) -> Iterator[Case]:
    for section, networks, budget in (
        ("networks", network.NETWORKS, options.time_budget),
        ("unseen", network.UNSEEN_NETWORKS, options.unseen_budget),
    ):
        for each in networks:
            measure = partial(network.compare, each, threads, budget, options)
            yield Case(section, each.name, threads, measure)
    for workload in WORKLOADS:
        measure = partial(operators.compare, workload, threads, options.operator_budget, options)
        yield Case("operators", workload.name, threads, measure)
    for workload in LARGE_MATMULS if threads == 1 else ():
        measure = partial(operators.compare_with_peak, workload, options.operator_budget, options)
        yield Case("peak", workload.name, threads, measure)
    for each in network.NETWORKS:
        measure = partial(network.compare_starts, each, threads, options)
        yield Case("start", each.name, threads, measure)
    for name in ("resnet_50", "mobilenet_v2"):
        yield Case("layouts", name, threads, partial(compare_layouts, name, threads, options))


def choose_cases(options: argparse.Namespace) -> list[Case]:
    cases = [case for threads in options.threads for case in list_cases(threads, options)]
    chosen = [
        case
        for section in options.sections
        for case in cases
        if case.section == section and any(part in case.name for part in options.only.split(","))
    ]
    if not chosen:
        names = ", ".join(dict.fromkeys(case.name for case in cases))
        raise BenchError(f"the flags choose no case; the cases are {names}")
    return chosen


def run_case(case: Case) -> verdicts.Result:
    start = time.monotonic()
    try:
        result = case.measure()
    except BenchError as error:  # the other cases are still worth their figures
        result = {"error": str(error)}
    facts = {"section": case.section, "name": case.name, "threads": case.threads}
    when = {"measured": time.strftime("%F %T"), "wall_seconds": time.monotonic() - start}
    return facts | when | result


def show(result: verdicts.Result) -> None:
    for line in verdicts.describe(result):
        print(f"  {line}")
    print(f"  measured {result['measured']}, in {result['wall_seconds']:.0f} s")


def judge(
    results: dict[str, verdicts.Result], options: argparse.Namespace
) -> list[verdicts.Verdict]:
    every = [case.section for case in list_cases(1, options)]
    return list(verdicts.judge(list(results.values()), {s: every.count(s) for s in SECTIONS}))


def save(path: Path, results: dict[str, verdicts.Result], options: argparse.Namespace) -> None:
    # On ARM, /proc/cpuinfo has only part numbers.
    listing = subprocess.check_output(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"})
    cpu = re.findall(r"^\s*Model name:\s*(.*)", listing, re.MULTILINE)
    goals = [dataclasses.asdict(verdict) for verdict in judge(results, options)]
    document = {"cpu": " + ".join(cpu), "peers": versions(), "goals": goals, "cases": results}
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(document, indent=1) + "\n")
    draft.rename(path)


def main() -> None:
    options = parse_options()
    operators.forget_peer_variables()
    options.work.mkdir(parents=True, exist_ok=True)
    path = options.work / "results.json"
    results = json.loads(path.read_text())["cases"] if path.exists() or options.report else {}
    print(", ".join(f"{name} {version}" for name, version in versions().items()))
    for title, result in results.items() if options.report else ():
        print(f"\n{title}")
        show(result)
    for case in () if options.report else choose_cases(options):
        print(f"\n{case}")
        results[str(case)] = run_case(case)
        show(results[str(case)])
        save(path, results, options)
    print(f"\nThe latest result of each case in {path}\n{verdicts.HEADING}")
    print(*judge(results, options), sep="\n")
    if failed := [title for title, result in results.items() if "error" in result]:
        raise BenchError(f"failed, and left out of the figures: {'; '.join(failed)}")


if __name__ == "__main__":
    run_main(main)
