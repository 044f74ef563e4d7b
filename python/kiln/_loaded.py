from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from kiln import _native
from kiln._arguments import Arguments
from kiln._error import Error
from kiln._specs import TensorSpec, abridge

if TYPE_CHECKING:
    from typing_extensions import Self

_MAX_THREADS = 4096


@dataclass(frozen=True, slots=True)
class Launcher:
    """A loaded program with every size fixed, for callers that manage their own memory."""

    output_shapes: tuple[tuple[int, ...], ...]
    launch: Callable[..., None] = field(repr=False)
    """Takes the address of each input, then of each output, as integers.

    Each must be dense and row-major, and stay allocated. Nothing can check that.
    """


class LoadedProgram:
    """A program that is ready to run. Threads may share it. Program.load makes it."""

    def __init__(
        self,
        handle: _native.LoadedHandle,
        inputs: Iterable[TensorSpec],
        outputs: Iterable[TensorSpec],
        weights: Iterable[TensorSpec],
        file: str,
        summary: str,
    ) -> None:
        self._handle: _native.LoadedHandle | None = handle
        self._inputs = {spec.name: spec for spec in inputs}
        self._outputs = {spec.name: spec for spec in outputs}
        self._weights = {spec.name: (index, spec) for index, spec in enumerate(weights)}
        self._input_names = tuple(self._inputs)
        self._output_names = tuple(self._outputs)
        self._file = file
        self._summary = summary

    def run(
        self, feeds: Mapping[str, Any], *, out: Mapping[str, Any] | None = None
    ) -> dict[str, NDArray[Any]]:
        """Returns the outputs, in order, and overwrites the inputs that the graph updates.

        `feeds` has a NumPy array or DLPack tensor for each input. Outputs named in `out` are
        written there, and the others are new arrays.
        """
        try:
            handle = self._handle or self._open()
            outputs = _native.run(handle, self._input_names, self._output_names, feeds, out)
            return self._convert_and_run(handle, feeds, out) if outputs is None else outputs
        except Error as error:
            error.add_context(self._file)
            raise

    def prepare(self, shapes: Iterable[Sequence[int]], *, threads: int | None = None) -> Launcher:
        """Fixes the inputs' shapes, given in order, and how many threads CPU kernels may use."""
        return Launcher(*_native.prepare(self._open(), tuple(shapes), thread_count(threads)))

    def read_weight(self, name: str) -> NDArray[Any]:
        """A copy of a weight's present value."""
        if name not in self._weights:
            known = abridge(map(repr, self._weights)) or "none"
            raise Error(f"there is no weight {name!r}; the program has {known}", "NOT_FOUND")
        return self._read([name])[name]

    def weights(self) -> dict[str, NDArray[Any]]:
        """Copies of all weights."""
        return self._read(list(self._weights))

    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of the weights that runs update, such as parameters and an optimiser's moments."""
        return self._read([name for name, (_, spec) in self._weights.items() if spec.updated])

    def close(self) -> None:
        """Frees the program, or ends its session, once no call or Launcher uses it."""
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kiln.LoadedProgram {self._summary}{'' if self._handle else ', closed'}>"

    def _open(self) -> _native.LoadedHandle:
        handle = self._handle
        if handle is None:
            raise Error("the loaded program is closed", "FAILED_PRECONDITION")
        return handle

    def _read(self, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        indices = tuple(self._weights[name][0] for name in names)
        return dict(zip(names, _native.read_weights(self._open(), indices), strict=True))

    def _convert_and_run(
        self, handle: _native.LoadedHandle, feeds: Mapping[str, Any], out: Mapping[str, Any] | None
    ) -> dict[str, NDArray[Any]]:
        arguments = Arguments(self._inputs, feeds, self._outputs, {} if out is None else out)
        outputs = _native.run(
            handle, self._input_names, self._output_names, arguments.feeds, arguments.out
        )
        if outputs is None:
            raise Error("an array was changed during the run", "ABORTED")
        arguments.copy_back()
        return outputs | arguments.given_outputs


def thread_count(threads: int | None) -> int:
    """As the extension takes it."""
    if threads is not None and not 1 <= threads <= _MAX_THREADS:
        raise Error(f"threads must be from 1 to {_MAX_THREADS}, not {threads}")
    return threads or 0
