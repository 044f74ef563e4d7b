"""Times Kiln's kernels and compiles beside those of XLA, Inductor and ONNX Runtime."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from statistics import median

from bench.compare import reference, service
from bench.compare.process import ENVIRONMENTS, start
from bench.compare.report import Measurement, print_report
from bench.compare.workloads import SIZES, WORKLOADS, Case
from bench.turns import Candidate

ROUND_SECONDS = 0.03
COMPILERS = ("kiln", "xla")
COMPILE_ROUNDS = 3
COMPILES_PER_ROUND = 3
PARTS = ("check", "launch", "compile", "service")


def size(text: str) -> tuple[int, int]:
    rows, columns = map(int, text.split("x"))
    if min(rows, columns) < 1:
        raise ValueError(text)
    return rows, columns


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--workload", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    add("--size", nargs="+", type=size, default=list(map(size, SIZES)), metavar="ROWSxCOLUMNS")
    add("--only", nargs="+", choices=ENVIRONMENTS, default=list(ENVIRONMENTS), help="candidates")
    add("--skip", nargs="+", choices=PARTS, default=[], help="parts of the run to leave out")
    add("--threads", type=int, help="cores for every candidate (default: all)")
    add("--rounds", type=int, default=7, help="turns that each candidate gets at each case")
    add("--json", type=Path, metavar="FILE", help="also write the measurements there")
    return parser.parse_args()


def check_results(case: Case, candidates: Sequence[Candidate]) -> None:
    expected = reference.expected_results(case.trace())
    for candidate in candidates:
        reference.check(f"{candidate.name}, {case}", candidate.call("results"), expected)


def time_launches(entry: Measurement, candidates: Sequence[Candidate], rounds: int) -> None:
    turns = [[x.call("time_launches", ROUND_SECONDS) for x in candidates] for _ in range(rounds)]
    for candidate, own in zip(candidates, zip(*turns, strict=True), strict=True):
        entry.launch_seconds[candidate.name] = median(seconds for seconds, _ in own)
        entry.page_faults[candidate.name] = median(faults for _, faults in own)


def time_compiles(entry: Measurement, case: Case, candidates: Sequence[Candidate]) -> None:
    """Each compile has a number of rows of its own, so that no cache has seen it."""
    times: dict[str, list[float]] = {x.name: [] for x in candidates}
    for turn in range(COMPILE_ROUNDS):
        extras = range(turn * COMPILES_PER_ROUND + 1, (turn + 1) * COMPILES_PER_ROUND + 1)
        unseen = [case._replace(rows=case.rows + 8 * extra) for extra in extras]
        for candidate in candidates:
            times[candidate.name] += candidate.call("time_compiles", unseen)
    entry.compile_seconds = {name: median(own) for name, own in times.items()}


def measure(
    case: Case, candidates: Sequence[Candidate], options: argparse.Namespace
) -> Measurement:
    print(case, file=sys.stderr)
    entry = Measurement(str(case))
    if "launch" not in options.skip:
        for candidate in candidates:
            candidate.call("load", case)
        if "check" not in options.skip:
            check_results(case, candidates)
        time_launches(entry, candidates, options.rounds)
    if "compile" not in options.skip:
        time_compiles(entry, case, [x for x in candidates if x.name in COMPILERS])
    return entry


def main() -> None:
    options = parse_arguments()
    cores = sorted(os.sched_getaffinity(0))[: options.threads]
    os.sched_setaffinity(0, cores)
    cases = [Case(workload, *shape) for shape in options.size for workload in options.workload]
    with ExitStack() as stack:
        candidates = [stack.enter_context(closing(start(name))) for name in options.only]
        versions = {candidate.name: candidate.call("version") for candidate in candidates}
        measurements = [measure(case, candidates, options) for case in cases]

    print(f"{len(cores)} threads; " + "; ".join(f"{name}: {x}" for name, x in versions.items()))
    report: dict[str, object] = {"threads": len(cores), "versions": versions}
    report |= print_report(measurements)
    if "kiln" in options.only and "service" not in options.skip:
        report["rpc"] = service.report_hits()
    if options.json:
        report["cases"] = [asdict(entry) for entry in measurements]
        options.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
