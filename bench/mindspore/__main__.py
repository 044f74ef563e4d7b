"""Times MindSpore's training step and cold start without fusion, with AKG and with Kiln."""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from bench.compare.report import print_table
from bench.turns import Candidate

MODELS = ("transformer", "conv_net")
ROUND_SECONDS = 0.15
FUSED = {"MS_DEV_GRAPH_KERNEL_FLAGS": "--opt_level=2"}
# AKG's OpenMP threads compete with MindSpore's own, so it gets each way to tame them.
CANDIDATES: dict[str, dict[str, str]] = {
    "kiln": {},
    "unfused": {},
    "akg": FUSED,
    "akg passive": FUSED | {"OMP_WAIT_POLICY": "passive"},
    "akg 1 thread": FUSED | {"OMP_NUM_THREADS": "1"},
}


@contextmanager
def started(name: str, model: str, folder: Path) -> Iterator[tuple[Candidate, float]]:
    """With the seconds of its first step. Kernels are shared by all that use the folder."""
    folder.mkdir(exist_ok=True)
    variables = {"MS_COMPILER_CACHE_PATH": str(folder), "KILN_CACHE_DIR": str(folder / "cache")}
    variables |= {"KILN_SERVER": "", "GLOG_v": "3"} | CANDIDATES[name]
    prefix = ["kiln", "mindspore", "--"] if name == "kiln" else []
    with closing(Candidate("bench.mindspore.worker", name, variables, prefix)) as candidate:
        yield candidate, candidate.call("start", model, str(folder))


def measure(model: str, rounds: int) -> tuple[dict[str, float], dict[str, float]]:
    """Seconds by candidate: for a step, and for the first step with nothing cached."""
    candidates: dict[str, Candidate] = {}
    firsts: dict[str, float] = {}
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        for name in CANDIDATES:
            compiler = name.split()[0]
            candidates[name], seconds = stack.enter_context(
                started(name, model, Path(scratch, compiler))
            )
            firsts.setdefault(compiler, seconds)
        # Never against AKG, which miscompiles one of the transformer's kernels.
        ours, unfused = (candidates[name].call("losses", 10) for name in ("kiln", "unfused"))
        np.testing.assert_allclose(ours, unfused, atol=1e-4, rtol=0)
        turns = [
            [candidate.call("time_steps", ROUND_SECONDS) for candidate in candidates.values()]
            for _ in range(rounds)
        ]
    return dict(zip(candidates, map(median, zip(*turns, strict=True)), strict=True)), firsts


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/mindspore/run", description=__doc__)
    add = parser.add_argument
    add("--model", nargs="+", choices=MODELS, default=list(MODELS))
    add("--threads", type=int, help="cores for every candidate (default: all)")
    add("--rounds", type=int, default=7, help="turns that each candidate gets")
    add("--json", type=Path, metavar="FILE", help="also write the measurements there")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])

    steps, firsts = {}, {}
    for model in options.model:
        steps[model], firsts[model] = measure(model, options.rounds)
    speedup = print_table("Training step, ms", steps, 1e3)
    added = {
        model: {name: first[name] - first["unfused"] for name in ("kiln", "akg")}
        for model, first in firsts.items()
    }
    print()
    for model, own in added.items():
        print(
            f"{model}: a cold start adds {own['kiln']:.2f} s with Kiln, {own['akg']:.2f} s with AKG"
        )
    if options.json:
        report = {
            "speedup": speedup,
            "step_seconds": steps,
            "cold_first_step_seconds": firsts,
            "cold_added_seconds": added,
        }
        options.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
