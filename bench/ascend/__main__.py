"""Counts what the workloads' Ascend kernels do on the stand-in CANN, and times their compiles."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from bench.ascend.compile_times import time_compiles
from bench.ascend.counts import count
from bench.compare.cases import Case
from bench.compare.kiln_text import to_text
from bench.compare.workloads import TUNED, WORKLOADS

# The goals are set for the kernels of a transformer, which come first.
DEFAULT_WORKLOADS = [workload.__name__ for workload in TUNED[:8]]
MAX_TRAFFIC = 1.1
MIN_BALANCE = 0.9
# Scalar work for each row passes, and a loop over each row's elements does not.
MAX_SCALAR_SHARE = 0.01


def report_counts(graphs: dict[Case, Path], check: bool) -> bool:
    print(f"{'Simulated, not measured':30}launches  traffic  balance  scalar/element")
    passed = True
    for case, graph in graphs.items():
        launches, traffic, balance, scalar = count(case, graph, check)
        ok = traffic <= MAX_TRAFFIC and balance >= MIN_BALANCE and scalar <= MAX_SCALAR_SHARE
        passed &= ok
        row = f"{case!s:30}{launches:8}{traffic:8.3f}x{balance:9.1%}{scalar:16.5f}"
        print(row if ok else f"{row}  FAILED", flush=True)
    return passed


def report_times(graphs: dict[Case, Path], rounds: int) -> None:
    print(f"{'Cold compile, ms':30}    Kiln   vendor    added")
    for case, (kiln, vendor) in zip(graphs, time_compiles([*graphs.values()], rounds), strict=True):
        print(f"{case!s:30}{kiln * 1e3:8.1f}{vendor * 1e3:9.1f}{kiln / vendor - 1:9.1%}")


def main() -> int:
    parser = argparse.ArgumentParser("bench/ascend/run", description=__doc__)
    parser.add_argument("--workload", nargs="+", choices=WORKLOADS, default=DEFAULT_WORKLOADS)
    parser.add_argument("--size", default="8192x4096", metavar="ROWSxCOLUMNS")
    parser.add_argument("--skip", nargs="+", choices=["counts", "compile"], default=[])
    parser.add_argument("--rounds", type=int, default=5, help="of timing the compiles")
    parser.add_argument("--check", action="store_true", help="compare with the reference evaluator")
    options = parser.parse_args()

    rows, columns = map(int, options.size.split("x"))
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(KILN_SERVER="", KILN_CACHE_DIR=folder)
        graphs = {Case(x, rows, columns): Path(folder, f"{x}.kiln") for x in options.workload}
        for case, graph in graphs.items():
            graph.write_text(to_text(case.trace()))
        if "compile" not in options.skip:
            report_times(graphs, options.rounds)
        return 0 if "counts" in options.skip or report_counts(graphs, options.check) else 1


sys.exit(main())
