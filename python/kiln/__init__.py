"""Compiles tensor graphs on a Kiln server, and runs them here or there.

>>> program = kiln.Client().compile("model.onnx")
>>> outputs = program.load().run({"x": array})
"""

from kiln import _openmp  # noqa: F401  It must come before the extension.
from kiln._client import Client
from kiln._error import Error
from kiln._loaded import Launcher, LoadedProgram
from kiln._program import Program
from kiln._specs import Kernel, TensorSpec
from kiln._version import __version__

__all__ = [
    "Client",
    "Error",
    "Kernel",
    "Launcher",
    "LoadedProgram",
    "Program",
    "TensorSpec",
    "__version__",
]
