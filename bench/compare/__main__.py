"""Times Kiln's kernels and compiles beside those of XLA, Inductor and ONNX Runtime."""

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby
from pathlib import Path
from statistics import median

from bench.compare import reference, service
from bench.compare.cases import CASES, Case
from bench.compare.corpus import time_corpus
from bench.compare.markdown import to_markdown
from bench.compare.process import ENVIRONMENTS, start, takes_part
from bench.compare.results import Measurement, Results
from bench.turns import Candidate

ROUND_SECONDS = 0.03
COMPILERS = ("kiln", "xla")
COMPILE_ROUNDS = 3
COMPILES_PER_ROUND = 3
PARTS = ("check", "launch", "compile", "service", "held-out")


def size(text: str) -> tuple[int, int]:
    rows, columns = map(int, text.split("x"))
    if min(rows, columns) < 1:
        raise ValueError(text)
    return rows, columns


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--case", type=re.compile, default="", metavar="REGEX", help="only the cases that match")
    add("--size", type=size, metavar="ROWSxCOLUMNS", help="in place of each case's own")
    add("--only", nargs="+", choices=ENVIRONMENTS, default=list(ENVIRONMENTS), help="candidates")
    add("--skip", nargs="+", choices=PARTS, default=[], help="parts of the run to leave out")
    add("--corpus", nargs="+", type=Path, default=[], metavar="DIR", help="of kernel-info files")
    add("--rounds", type=int, default=5, help="turns that each candidate gets at each case")
    add("--json", type=Path, metavar="FILE", help="also write the measurements there")
    return parser.parse_args()


def chosen_cases(options: argparse.Namespace) -> list[Case]:
    cases = [case for case in CASES if options.case.search(str(case))]
    if "held-out" in options.skip:
        cases = [case for case in cases if not case.is_held_out]
    if options.size:
        cases = [case._replace(rows=options.size[0], columns=options.size[1]) for case in cases]
    return list(dict.fromkeys(cases))


def check_results(case: Case, candidates: Sequence[Candidate]) -> None:
    trace = case.trace()
    expected = reference.expected_results(trace)
    for x in candidates:
        reference.check(f"{x.name}, {case}", x.call("results"), expected, trace.result_dtype)


def time_launches(entry: Measurement, candidates: Sequence[Candidate], rounds: int) -> None:
    turns = [[x.call("time_launches", ROUND_SECONDS) for x in candidates] for _ in range(rounds)]
    for candidate, own in zip(candidates, zip(*turns, strict=True), strict=True):
        entry.launch_seconds[candidate.name] = median(seconds for seconds, _ in own)
        entry.page_faults[candidate.name] = median(faults for _, faults in own)


def time_compiles(entry: Measurement, case: Case, candidates: Sequence[Candidate]) -> None:
    """Each compile is of a case of its own, so that no cache has seen it."""
    times: dict[str, list[float]] = {x.name: [] for x in candidates}
    for turn in range(COMPILE_ROUNDS):
        unseen = [case.varied(turn * COMPILES_PER_ROUND + i + 1) for i in range(COMPILES_PER_ROUND)]
        for candidate in candidates:
            times[candidate.name] += candidate.call("time_compiles", unseen)
    entry.compile_seconds = {name: median(own) for name, own in times.items()}


def measure(case: Case, everyone: Sequence[Candidate], options: argparse.Namespace) -> Measurement:
    print(case, file=sys.stderr)
    candidates = [x for x in everyone if takes_part(x.name, case)]
    entry = Measurement(str(case), case.is_held_out, case.trace().bytes_moved())
    if not {"check", "launch"} <= set(options.skip):
        for candidate in candidates:
            candidate.call("load", case)
    if "check" not in options.skip:
        check_results(case, [x for x in candidates if x.name != "copy"])
    if "launch" not in options.skip:
        time_launches(entry, candidates, options.rounds)
    if "compile" not in options.skip:
        time_compiles(entry, case, [x for x in candidates if x.name in COMPILERS])
    return entry


@contextmanager
def on_cores(one: bool) -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)} if one else cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def setup(case: Case) -> tuple[bool, bool]:
    """What is fixed for the life of a candidate's process."""
    return case.one_thread, case.avx2


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else 'an unknown CPU'}"


def main() -> None:
    options = parse_arguments()
    results = Results(describe_machine())
    cases = chosen_cases(options)
    measured: dict[Case, Measurement] = {}
    for (one_thread, avx2), group in groupby(sorted(cases, key=setup), setup):
        alike = list(group)
        names = [x for x in options.only if any(takes_part(x, case) for case in alike)]
        with on_cores(one_thread), ExitStack() as stack:
            candidates = [stack.enter_context(closing(start(name, avx2))) for name in names]
            for candidate in candidates:
                results.versions.setdefault(candidate.name, candidate.call("version"))
            measured |= {case: measure(case, candidates, options) for case in alike}
    results.cases = [measured[case] for case in cases]
    if options.corpus:
        results.corpus = time_corpus(options.corpus)
    if "kiln" in options.only and "service" not in options.skip:
        results.rpc = service.time_hits()
    if options.json:
        results.write(options.json)
    print(to_markdown(results))


if __name__ == "__main__":
    main()
