"""The extension, built from python/native. Whatever waits or computes releases the GIL."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NewType, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

ClientHandle = NewType("ClientHandle", object)
ProgramHandle = NewType("ProgramHandle", object)
LoadedHandle = NewType("LoadedHandle", object)
SourceKind: TypeAlias = Literal["path", "text", "model"]
# Its name, element type and shape, and whether the graph updates it.
Argument: TypeAlias = tuple[str, np.dtype[Any], tuple[int | str, ...], bool]

class Compiled(TypedDict):
    handle: ProgramHandle
    name: str
    key: str
    target: str
    inputs: tuple[Argument, ...]  # The user's, then the weights.
    user_input_count: int
    outputs: tuple[Argument, ...]
    kernels: tuple[tuple[str, str, Literal["hit", "miss", "joined"], str], ...]
    warnings: tuple[str, ...]

def connect(settings: dict[str, bytes], insecure: bool, timeout: float, /) -> ClientHandle: ...
def compile(
    client: ClientHandle,
    kind: SourceKind,
    source: bytes,
    target: str,
    flags: str,
    binaries: bool,
    timeout: float,
    /,
) -> Compiled: ...
def stats(client: ClientHandle, /) -> str:
    """As JSON."""

def load(
    program: ProgramHandle, executor: ClientHandle | None, card: int, threads: int, /
) -> LoadedHandle:
    """Zero threads means as many as OpenMP would use."""

def run(
    loaded: LoadedHandle,
    input_names: tuple[str, ...],
    output_names: tuple[str, ...],
    feeds: object,
    out: object,
    /,
) -> dict[str, NDArray[Any]] | None:
    """Does nothing and returns None unless given dicts of arrays that kernels take as they are."""

def prepare(
    loaded: LoadedHandle, shapes: tuple[Sequence[int], ...], threads: int, /
) -> tuple[tuple[tuple[int, ...], ...], Callable[..., None]]: ...
def read_weights(loaded: LoadedHandle, indices: tuple[int, ...], /) -> list[NDArray[Any]]:
    """No run comes between them."""

def from_dlpack(capsule: object, /) -> NDArray[Any]: ...
