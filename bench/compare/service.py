"""The cost of a cache hit, which bench/service measures."""

import json
import subprocess

from bench.compare.locations import BUILT
from bench.compare.report import line

PROGRAM = BUILT / "bench/service/service"


def report_hits() -> dict[str, dict[str, float]]:
    output = subprocess.check_output([PROGRAM, "--json"], cwd=f"{PROGRAM}.runfiles/kiln")
    calls: dict[str, dict[str, float]] = json.loads(output)
    print("\n" + line("RPC, us", ["median", "p99", "/ empty"]))
    for name, x in calls.items():
        print(
            line(name, [f"{x['median_us']:.1f}", f"{x['p99_us']:.1f}", f"{x['vs_empty_rpc']:.2f}x"])
        )
    return calls
