"""Holds the results of goals.py against the goals."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import layouts

Result = dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    goal: str
    threads: int
    figure: float
    bound: str
    met: bool
    cases: int  # that the figure covers
    of_cases: int
    tuning: str

    def __str__(self) -> str:
        word = "met" if self.met else "MISSED"
        if self.cases < self.of_cases:
            word += f" on {self.cases} of {self.of_cases} cases"
        return (
            f"{self.goal:<52} {self.threads:7} {self.figure:7.3f} {self.bound:>7}  "
            f"{self.tuning:<13} {word}"
        )


HEADING = f"{'goal':<52} threads  figure   bound  {'tuning, each':<13}"


def describe_tuning(results: Sequence[Result]) -> str:
    seconds = [round(result["tuning"]["seconds"]) for result in results]
    low, high = min(seconds), max(seconds)
    return "none" if high == 0 else f"{high} s" if low == high else f"{low} to {high} s"


def ratio(result: Result, module: str | None) -> float:
    """For no module in particular, the tuned one if there is any."""
    ratios = result["ratios"]
    return float(ratios[module or ("tuned" if "tuned" in ratios else "untuned")]["median"])


@dataclass(frozen=True)
class Goal:
    text: str
    section: str
    least: float
    mean: bool = False  # else the worst case counts
    module: str | None = None

    def judge(self, results: Sequence[Result], of_cases: int) -> Iterator[Verdict]:
        results = [each for each in results if not self.module or self.module in each["ratios"]]
        if results:
            ratios = [ratio(each, self.module) for each in results]
            figure = statistics.geometric_mean(ratios) if self.mean else min(ratios)
            tuning = "none" if self.module == "untuned" else describe_tuning(results)
            verdict = (figure, f">= {self.least}", figure >= self.least, len(results), of_cases)
            yield Verdict(self.text, results[0]["threads"], *verdict, tuning)


@dataclass(frozen=True)
class StartGoal:
    text: str
    key: str
    section = "start"

    def judge(self, results: Sequence[Result], of_cases: int) -> Iterator[Verdict]:
        figure = max(each["start"][self.key]["ratio"] for each in results)
        verdict = (figure, "< 1", figure < 1, len(results), of_cases)
        yield Verdict(self.text, results[0]["threads"], *verdict, describe_tuning(results))


@dataclass(frozen=True)
class LayoutGoal:
    text: str
    section = "layouts"

    def judge(self, results: Sequence[Result], of_cases: int) -> Iterator[Verdict]:
        figure, least = min(each["layouts"] for each in results), 1 - layouts.NOISE
        verdict = (figure, f">= {least:g}", figure >= least, len(results), of_cases)
        yield Verdict(self.text, results[0]["threads"], *verdict, "none")


GOALS: tuple[Goal | StartGoal | LayoutGoal, ...] = (
    Goal("matmuls and convolutions, geometric mean", "operators", 1.1, mean=True),
    Goal("networks, tuned, geometric mean", "networks", 1.2, mean=True, module="tuned"),
    Goal("networks, tuned, the worst", "networks", 1.0, module="tuned"),
    Goal("networks, untuned, the worst", "networks", 0.8, module="untuned"),
    Goal("unseen networks, the worst", "unseen", 1.0),
    Goal("large matmuls, share of the FMA peak, the worst", "peak", 0.9),
    StartGoal("peak memory over ONNX Runtime's, the worst", "peak_mib"),
    StartGoal("time to first result over ONNX Runtime's, the worst", "seconds"),
    LayoutGoal("layout transform over the best layout, the worst"),
)


def judge(results: Sequence[Result], case_counts: dict[str, int]) -> Iterator[Verdict]:
    for goal in GOALS:
        own = [each for each in results if each["section"] == goal.section and "error" not in each]
        for threads in sorted({each["threads"] for each in own}):
            group = [each for each in own if each["threads"] == threads]
            yield from goal.judge(group, case_counts[goal.section])


def describe(result: Result) -> Iterator[str]:
    """The lines that show one case."""
    if "error" in result:
        yield f"FAILED: {result['error']}"
        return
    for name, each in result.get("contestants", {}).items():
        error = "" if each["error"] is None else f"error {each['error']:.0e}"
        yield f"{each['median_ms']:10.4f} ms, spread {each['spread']:5.1%}  {error:<11}  {name}"
    for module, each in result.get("ratios", {}).items():
        tuning = describe_tuning([result]) if module == "tuned" else "none"
        yield (
            f"{each['median']:10.3f}x,   spread {each['spread']:5.1%}  {module} against "
            f"{each['peer']}; {result['turns']} turns; tuning: {tuning}"
        )
    if "layouts" in result:
        yield f"{result['layouts']:10.3f}x  the transform against the best single layout"
    for key, each in result.get("start", {}).items():
        yield f"{each['ratio']:10.3f}x  {key}: {each['ours']:.4g} to {each['theirs']:.4g}"
