"""What Kiln has compiled in this process, and what it has left to torch."""

from __future__ import annotations

import copy
import threading
from collections import Counter
from dataclasses import dataclass, field, fields


@dataclass
class Report:
    graphs: int = 0
    """A forward and its backward are two."""
    parts: int = 0
    """Programs: a graph has one for each stretch between ops that run in torch."""
    compiled_nodes: int = 0
    in_torch: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many nodes run in torch, by op and reason."""
    compiles: int = 0
    """Kernels that were compiled for this process."""
    hits: int = 0
    """Kernels that were cached, or were being compiled for somebody else."""

    @property
    def nodes(self) -> int:
        return self.compiled_nodes + self.in_torch.total()

    def __str__(self) -> str:
        summary = (
            f"kiln: {self.compiled_nodes} of {self.nodes} nodes compiled, in {self.parts} parts "
            f"of {self.graphs} graphs; kernels: {self.compiles} compiles, {self.hits} hits"
        )
        ops = (f"  in torch: {n} x {op} ({why})" for (op, why), n in self.in_torch.most_common())
        return "\n".join([summary, *ops])


_lock = threading.Lock()
_total = Report()


def report(*, reset: bool = False) -> Report:
    """The totals since the process began, or since the last call with `reset`."""
    global _total
    with _lock:
        result = _total
        _total = Report() if reset else copy.deepcopy(result)
    return result


def record(graph: Report) -> None:
    with _lock:
        for name in (f.name for f in fields(Report)):
            setattr(_total, name, getattr(_total, name) + getattr(graph, name))
