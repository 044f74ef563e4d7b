"""Runs a workload on the stand-in, and reads its report."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from bench.ascend import KILN, TARGET
from bench.compare.cases import Case

VECTOR_CORES = 48


class Counts(NamedTuple):
    launches: int
    # Bytes of global memory moved, over those of reading each input and writing each result once.
    traffic: float
    # The work of the least busy vector core, over that of the busiest.
    balance: float
    # Elements that scalar code handled, for each element of the matrix.
    scalar_share: float


def count(case: Case, graph: Path, check: bool) -> Counts:
    report = graph.with_suffix(".report")
    subprocess.run(
        [KILN, "run", graph, f"--target={TARGET}", "--random-inputs", *["--check"] * check],
        env={**os.environ, "ASCEND_SIM_REPORT": str(report)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    events = [json.loads(line) for line in report.read_text().splitlines()]
    if any(event["event"] == "op" for event in events):
        raise RuntimeError(f"{case} calls a CANN op, whose traffic cannot be counted")
    launches = [event for event in events if event["event"] == "launch"]
    work: Counter[int] = Counter()
    for launch in launches:
        work.update(dict(enumerate(launch["core_work"])))
    return Counts(
        len(launches),
        sum(x["read_bytes"] + x["written_bytes"] for x in launches) / case.trace().bytes_moved(),
        min(work[core] for core in range(VECTOR_CORES)) / max(work.values()),
        sum(x["scalar_elements"] for x in launches) / (case.rows * case.columns),
    )
