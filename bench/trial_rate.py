"""Counts trials a second on a matmul of about 1 ms, with start-up, search and training included."""

import tempfile
from pathlib import Path

from product import Loomtune, make_parser, run_main
from workloads import Matmul


def main() -> None:
    parser = make_parser(__doc__, time_budget="30s")
    parser.add_argument("--workload", help="in place of a matmul of 100 MFLOP a thread")
    options = parser.parse_args()
    for threads in options.threads:
        spec = options.workload or Matmul(192 * threads, 512, 512).spec
        print(f"{spec}, threads={threads}")
        with tempfile.TemporaryDirectory() as name:  # so that no earlier log is resumed
            folder = Path(name)
            loomtune = Loomtune(options.loomtune, threads, folder)
            outcome = loomtune.tune(["--workload", spec], options.time_budget, folder / "tuned")
        print(f"  {outcome.describe_tuning(options.time_budget)}")
        print(f"  the best kernel takes {outcome.report['latency_ms']:.3f} ms")


if __name__ == "__main__":
    run_main(main)
