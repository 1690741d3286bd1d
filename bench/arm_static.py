"""Estimates with llvm-mca how near the default ARM inner loops come to the FMA peak.

Nothing is run: the figures are static estimates, which assume that every load hits L1.
"""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from native import BenchError
from product import BUILD, run_main
from workloads import WORKLOADS, Workload

GOAL = 0.85
ITERATIONS = 200
TRIPLE = "aarch64-linux-gnu"
INDEPENDENT_FMAS = [f"fmla v{register}.4s, v30.4s, v31.s[0]" for register in range(24)]


@dataclass(frozen=True)
class Loop:
    instructions: Sequence[str]

    def count(self, pattern: str) -> int:
        return sum(bool(re.search(pattern, line)) for line in self.instructions)

    @property
    def fmas(self) -> int:
        """Of whole vectors."""
        return self.count(r"^fmla\s+v\d+\.4s")

    @property
    def spills(self) -> int:
        """A reduction's loop has no reason to store, or to touch the stack."""
        return self.count(r"^st|\[sp\b")

    @property
    def accumulators(self) -> int:
        return len({line.split()[1] for line in self.instructions if line.startswith("fmla")})


def tool(*command: str | Path, text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise BenchError(f"{command[0]} ended with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def straight_loops(listing: str) -> Iterator[Loop]:
    """Those that hold no branch but the one back to their start."""
    block: dict[int, str] = {}
    for address, line in re.findall(r"^ *([0-9a-f]+):\s+([^/<\n]*)", listing, re.MULTILINE):
        if not (branch := re.match(r"((?:b|b\.\w+|[ct]bn?z)\s.*)0x([0-9a-f]+)\s*$", line)):
            block[int(address, 16)] = line.strip()
            continue
        if (start := int(branch[2], 16)) in block:
            yield Loop([*(text for at, text in block.items() if at >= start), f"{branch[1]}."])
        block = {}


def inner_loop(options: argparse.Namespace, workload: Workload, cpu: str) -> Loop:
    """The loop of the full register tile. The others serve edges, copies and transforms."""
    with tempfile.TemporaryDirectory() as folder:
        source = ("--workload", workload.spec, "--target", f"aarch64 -mcpu={cpu}")
        tool(options.loomtune, "compile", *source, "--threads", "1", "--output", folder)
        listing = tool(options.objdump, "-d", "--no-show-raw-insn", Path(folder) / "model.so")
    loops = [loop for loop in straight_loops(listing) if 2 * loop.fmas > loop.count(r"^f")]
    if not loops:
        raise BenchError(f"{workload.name} has no loop of multiply-adds")
    return max(loops, key=lambda loop: (loop.fmas, loop.spills))


def fmas_per_cycle(mca: str, loop: Loop, cpu: str) -> float:
    flags = (f"-mtriple={TRIPLE}", f"-mcpu={cpu}", f"-iterations={ITERATIONS}")
    report = tool(mca, *flags, text="\n".join(loop.instructions) + "\n")
    if not (cycles := re.search(r"Total Cycles:\s+(\d+)", report)):
        raise BenchError(f"{mca} gave no count of cycles")
    return loop.fmas * ITERATIONS / int(cycles[1])


def judge_cpu(options: argparse.Namespace, cpu: str) -> list[bool]:
    peak = round(fmas_per_cycle(options.mca, Loop(INDEPENDENT_FMAS), cpu), 1)
    print(f"\n{cpu}, static estimate; the peak is {peak:g} vector FMAs a cycle")
    print(f"{'workload':28} accumulators  FMAs  others  spills  of peak")
    passed = []
    for workload in WORKLOADS:
        if workload.shapes[0][:-1] == (1,):  # one row reuses no weight, so memory sets its speed
            continue
        loop = inner_loop(options, workload, cpu)
        share = fmas_per_cycle(options.mca, loop, cpu) / peak
        passed.append(share >= GOAL and loop.spills == 0)
        print(
            f"{workload.name:28} {loop.accumulators:12} {loop.fmas:5} "
            f"{len(loop.instructions) - loop.fmas:7} {loop.spills:7} {share:8.1%}"
            f"  {'ok' if passed[-1] else 'MISSED'}"
        )
        if options.show:
            print("\n".join(loop.instructions))
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cpus", default="cortex-a72,neoverse-n1", help="a list (%(default)s)")
    add("--show", action="store_true", help="print each loop")
    add("--loomtune", type=Path, default=BUILD / "bin/loomtune", help="the program to measure")
    add("--mca", default="llvm-mca-19", help="older ones model Neoverse N1 as a Cortex-A57")
    add("--objdump", default="llvm-objdump-19")
    options = parser.parse_args()
    passed = [verdict for cpu in options.cpus.split(",") for verdict in judge_cpu(options, cpu)]
    if not all(passed):
        raise BenchError(f"{passed.count(False)} of {len(passed)} loops spill or miss {GOAL:.0%}")


if __name__ == "__main__":
    run_main(main)
