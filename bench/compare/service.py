"""The cost of a cache hit, which bench/service measures."""

import json
import subprocess

from bench.compare.locations import BUILT

PROGRAM = BUILT / "bench/service/service"


def time_hits() -> dict[str, dict[str, float]]:
    output = subprocess.check_output([PROGRAM, "--json"], cwd=f"{PROGRAM}.runfiles/kiln")
    calls: dict[str, dict[str, float]] = json.loads(output)
    return calls
