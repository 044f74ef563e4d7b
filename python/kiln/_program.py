from __future__ import annotations

from collections.abc import Callable, Sequence

from kiln import _native
from kiln._error import Error
from kiln._loaded import LoadedProgram, thread_count
from kiln._specs import Kernel, TensorSpec, abridge, distinct_names


class Program:
    """A compiled graph, with its kernels' code and its weights. Client.compile makes it."""

    def __init__(
        self, compiled: _native.Compiled, file: str, connection: Callable[[], _native.ClientHandle]
    ) -> None:
        self._handle = compiled["handle"]
        self._file = file
        self._connection = connection
        inputs = _specs(compiled["inputs"], "input")
        self.name = compiled["name"]
        self.key = compiled["key"]
        self.target = compiled["target"]
        self.kernels = [Kernel(*kernel) for kernel in compiled["kernels"]]
        self.inputs = inputs[: compiled["user_input_count"]]
        self.weights = inputs[compiled["user_input_count"] :]
        self.outputs = _specs(compiled["outputs"], "output")

    def load(
        self, *, remote: bool = False, threads: int | None = None, card: int | None = None
    ) -> LoadedProgram:
        """Loads the program in this process, which needs no server, or on the server's executor.

        Each load has its own copy of the weights that the graph updates. In this process, CPU
        kernels use up to `threads`, by default as many as OpenMP would, and Ascend kernels run on
        `card`, by default the first.
        """
        if remote and (threads is not None or card is not None):
            raise Error("an executor chooses its own threads and card")
        executor = self._connection() if remote else None
        try:
            handle = _native.load(self._handle, executor, card or 0, thread_count(threads))
        except Error as error:
            error.add_context(self._file)
            raise
        summary = f"{self._signature()} for {self.target}{', remote' if remote else ''}"
        return LoadedProgram(handle, self.inputs, self.outputs, self.weights, self._file, summary)

    def __repr__(self) -> str:
        kernels = f"{len(self.kernels)} kernel{'' if len(self.kernels) == 1 else 's'}"
        return f"<kiln.Program {self._signature()}, {kernels} for {self.target}>"

    def _signature(self) -> str:
        return f"{self.name}({abridge(self.inputs)}) -> ({abridge(self.outputs)})"


def _specs(arguments: Sequence[_native.Argument], stem: str) -> list[TensorSpec]:
    names = distinct_names([argument[0] for argument in arguments], stem)
    return [TensorSpec(name, *rest[1:]) for name, rest in zip(names, arguments, strict=True)]
