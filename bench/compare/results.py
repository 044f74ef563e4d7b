"""What a run records, and the ratios that follow from it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

PEERS = {"xla": "XLA", "inductor": "Inductor", "onnxruntime": "ONNX Runtime"}


def speedup(seconds: dict[str, float], *others: str) -> float | None:
    """How many times faster Kiln is than the best of `others`, by default the peers."""
    times = [seconds[name] for name in others or PEERS if name in seconds]
    return min(times) / seconds["kiln"] if times and "kiln" in seconds else None


@dataclass
class Measurement:
    """Medians for one case, by candidate."""

    case: str
    is_held_out: bool
    bytes_moved: int
    launch_seconds: dict[str, float] = field(default_factory=dict)
    page_faults: dict[str, float] = field(default_factory=dict)
    compile_seconds: dict[str, float] = field(default_factory=dict)


@dataclass
class CorpusKernel:
    """The least time of a real kernel on one thread, and of a copy of the same bytes."""

    file: str
    kind: str
    bytes_moved: int
    seconds: float
    copy_seconds: float

    @property
    def distance(self) -> float:
        return self.seconds / self.copy_seconds


@dataclass
class Results:
    machine: str
    versions: dict[str, str] = field(default_factory=dict)
    cases: list[Measurement] = field(default_factory=list)
    corpus: list[CorpusKernel] = field(default_factory=list)
    rpc: dict[str, dict[str, float]] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def read(cls, path: Path) -> "Results":
        saved = json.loads(path.read_text())
        saved["cases"] = [Measurement(**entry) for entry in saved["cases"]]
        saved["corpus"] = [CorpusKernel(**entry) for entry in saved["corpus"]]
        return cls(**saved)

    def groups(self) -> dict[str, list[Measurement]]:
        return {
            title: [entry for entry in self.cases if entry.is_held_out == is_held_out]
            for title, is_held_out in (("Tuned on", False), ("Held out", True))
        }
