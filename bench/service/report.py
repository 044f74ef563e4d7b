"""Runs the service's benchmarks, and sets each figure that has a target beside it."""

import argparse
import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

BUILT = Path(__file__).parents[2] / "bazel-bin/bench"
PROGRAMS = ["service/service", "service/command", "launch/remote", "load/load"]


class Target(NamedTuple):
    rows: str
    figure: str
    limit: float
    at_least: bool = False

    def verdict(self, value: float) -> str:
        met = value >= self.limit if self.at_least else value <= self.limit
        bound = "at least" if self.at_least else "at most"
        return f"{bound} {self.limit:g}: {'met' if met else 'MISSED'}"


TARGETS = [
    Target("hit_1_kernel.*", "vs_empty_rpc", 1.3),
    Target("hit_200_kernels.*", "vs_empty_rpc", 10),
    Target("kiln_compile_.*kernels?", "vs_version", 3),
    Target("launch_.*", "vs_echo", 1.2),
    Target("hit_rate", "vs_empty_rpc", 0.5, at_least=True),
    Target("hits_w.*", "vs_idle_p99", 5),
    Target("cold_start", "vs_one_rank", 5),
    Target("cold_start_.*", "vs_one_rank", 7),
    Target("cold_start.*", "server_cpu_ms_per_rank", 1),
    Target("cold_start.*", "server_mib", 300),
]


def measure(program: Path) -> dict[str, dict[str, float]]:
    output = subprocess.check_output([program, "--json"], cwd=f"{program}.runfiles/kiln")
    rows: dict[str, dict[str, float]] = json.loads(output)
    return rows


def describe(row: str, figures: dict[str, float]) -> str:
    targets = {target.figure: target for target in TARGETS if re.fullmatch(target.rows, row)}
    words = [
        f"{name}={value:.{2 if value < 100 else 0}f}"
        + (f" ({targets[name].verdict(value)})" if name in targets else "")
        for name, value in figures.items()
    ]
    return f"{row:28} {'  '.join(words)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/service/run", description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write all figures there")
    arguments = parser.parse_args()
    results = {}
    for program in PROGRAMS:
        for row, figures in measure(BUILT / program).items():
            print(describe(row, figures), flush=True)
            results[row] = figures
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
