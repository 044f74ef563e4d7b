"""Times a training step (forward, backward, fused AdamW) with Kiln and with Inductor, in turns.

Kiln's first step has an empty cache, and is set beside that of aot_eager, which only traces.
Inductor keeps its cache on disk. Peak memory is the whole process's.
"""

import argparse
import json
import math
import os
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import Any

from bench.turns import Candidate

MODELS = ["llama", "bert", "resnet", "distilgpt2"]
PEERS = Path(sys.prefix)


def start(backend: str, cache: str) -> Candidate:
    environment = {
        # Without this, Inductor's test for vector instructions fails and it writes scalar code.
        "LD_PRELOAD": str(PEERS / "lib/libsleef.so"),
        "CXX": str(PEERS / "bin/g++"),
        "TORCHINDUCTOR_CACHE_DIR": str(PEERS / "var/inductor" / str(len(os.sched_getaffinity(0)))),
        "KILN_CACHE_DIR": cache,
        "KILN_SERVER": "",
    }
    return Candidate("bench.torch.worker", backend, environment)


def measure(model: str, symbolic: bool, options: argparse.Namespace) -> dict[str, Any]:
    with ExitStack() as stack:
        cache = stack.enter_context(tempfile.TemporaryDirectory())
        candidates, results = {}, {}
        for name in options.backends:
            candidates[name] = stack.enter_context(closing(start(name, cache)))
            results[name] = candidates[name].call("start", model, symbolic)
        losses = [result["loss"] for result in results.values()]
        if not math.isclose(min(losses), max(losses), rel_tol=1e-4):
            raise SystemExit(f"{model}: the losses differ: {results}")
        timed = {name: c for name, c in candidates.items() if name != "aot_eager"}
        rounds = [
            {name: c.call("time_steps", options.seconds) for name, c in timed.items()}
            for _ in range(options.rounds)
        ]
        for name, candidate in timed.items():
            results[name]["step_ms"] = median(times[name] for times in rounds) * 1e3
            results[name]["peak_mib"] = candidate.call("peak_mib")
        if "inductor" in timed and not symbolic:
            results["inductor"]["onednn_would_save_ms"] = (
                timed["inductor"].call("matmul_gain") * 1e3
            )
    return {"model": model, "symbolic": symbolic, **results}


def show(row: dict[str, Any], backends: list[str]) -> None:
    title = f"{row['model']}, {'symbolic' if row['symbolic'] else 'static'}"
    if "kiln" in row and "inductor" in row:
        title += f": {row['inductor']['step_ms'] / row['kiln']['step_ms']:.2f}x Inductor's speed"
    print(title)
    for name in backends:
        figures = (f"{key} {value:.2f}" for key, value in row[name].items())
        print(f"  {name:10}", "  ".join(figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/torch/run", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--backends", nargs="+", default=["kiln", "inductor", "aot_eager"])
    shapes = ["static", "symbolic"]
    parser.add_argument("--shapes", nargs="+", choices=shapes, default=shapes)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each backend's turn")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    options = parser.parse_args()
    rows = []
    for model in options.models:
        for shape in options.shapes:
            rows.append(measure(model, shape == "symbolic", options))
            show(rows[-1], options.backends)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
