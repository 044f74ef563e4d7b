"""What a program says about itself."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Kernel:
    name: str
    """A label. Different kernels may have the same one."""
    key: str
    cache: Literal["hit", "miss", "joined"]
    info: str = field(repr=False)
    """MindSpore's kernel-info JSON."""


@dataclass(frozen=True, repr=False)
class TensorSpec:
    """An input, output or weight."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    """A size that each run decides is a string, such as "batch" or "2*length"."""
    updated: bool = False
    """Whether a run overwrites it."""

    def __str__(self) -> str:
        return f"{self.name}: {format_type(self.dtype, self.shape)}"

    def __repr__(self) -> str:
        return f"<kiln.TensorSpec {self}{', updated' if self.updated else ''}>"


def format_type(dtype: np.dtype[Any], shape: Iterable[int | str]) -> str:
    return f"{dtype.name}[{','.join(map(str, shape))}]"


def abridge(items: Iterable[object], most: int = 8) -> str:
    texts = [str(item) for item in items]
    if len(texts) > most:
        texts[most:] = [f"and {len(texts) - most} more"]
    return ", ".join(texts)


def distinct_names(names: list[str], stem: str) -> list[str]:
    """Graphs may leave names out or repeat them, and the keys of a dict may not."""
    taken = set(names)
    result: dict[str, None] = {}
    for position, name in enumerate(names):
        if not name or name in result:
            name = f"{name or stem}_{position}"
            while name in taken:
                name += "_"
            taken.add(name)
        result[name] = None
    return list(result)
