from __future__ import annotations

import atexit
import json
import math
import os
import warnings
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from kiln import _native
from kiln._error import Error
from kiln._program import Program

if TYPE_CHECKING:
    from typing_extensions import Self

FilePath = str | os.PathLike[str]


class OnnxModel(Protocol):
    """An onnx.ModelProto."""

    def SerializeToString(self) -> bytes: ...


class Client:
    """A connection to a Kiln server. Threads may share it, and a forked child gets its own.

    `server` is "HOST:PORT", or several with commas between. A setting that is left out is read
    from its variable, such as $KILN_SERVER or $KILN_TOKEN_FILE. With no server at all, the client
    runs an embedded one on `cache_dir`, by default the user's cache folder.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        cache_dir: FilePath | None = None,
        token: str | None = None,
        token_file: FilePath | None = None,
        tls_ca_file: FilePath | None = None,
        tls_cert_file: FilePath | None = None,
        tls_key_file: FilePath | None = None,
        tls_server_name: str | None = None,
        insecure: bool = False,
        fallback: Literal["local", "none"] | None = None,
        connect_timeout: float | None = None,
        job: str | None = None,
        rank: int | str | None = None,
    ) -> None:
        self._server = (server or os.environ.get("KILN_SERVER", "")).strip()
        texts = {
            "server": self._server,
            "token": token,
            "tls_server_name": tls_server_name,
            "fallback": fallback,
            "job": job,
            "rank": None if rank is None else str(rank),
        }
        paths = {
            "server_program": Path(__file__).parent / "bin/kiln-server",
            "cache_dir": cache_dir,
            "token_file": token_file,
            "tls_ca_file": tls_ca_file,
            "tls_cert_file": tls_cert_file,
            "tls_key_file": tls_key_file,
        }
        # Files are read again later, perhaps from another working folder.
        texts |= {name: str(Path(p).expanduser().absolute()) for name, p in paths.items() if p}
        self._settings = (
            {name: os.fsencode(text) for name, text in texts.items() if text},
            insecure,
            _seconds("connect_timeout", connect_timeout, default=0),
        )
        self._handle: _native.ClientHandle | None = _native.connect(*self._settings)
        self._closed = False
        _clients.add(self)

    def compile(
        self,
        model: FilePath | OnnxModel | bytes,
        target: str = "cpu",
        *,
        flags: str = "",
        timeout: float | None = None,
        binaries: bool = True,
    ) -> Program:
        """Compiles a file, an onnx.ModelProto, an ONNX or MindIR file's bytes, or a graph's text.

        `flags` are as MindSpore's graph_kernel_flags, and `timeout` is in seconds. Without
        `binaries` the program cannot be loaded, and an Ascend target needs no toolchain.
        """
        kind, source = _classify(model)
        limit = _seconds("timeout", timeout, default=math.inf)
        compiled = _native.compile(self._connection(), kind, source, target, flags, binaries, limit)
        file = os.fsdecode(source) if kind == "path" else ""
        for warning in compiled["warnings"]:
            warnings.warn(f"{file or 'kiln'}: {warning}", stacklevel=2)
        return Program(compiled, file, self._connection)

    def stats(self) -> dict[str, Any]:
        """The server's counters, as `kiln stats --json` prints them."""
        counters: dict[str, Any] = json.loads(_native.stats(self._connection()))
        return counters

    def close(self) -> None:
        """Ends an embedded server, once no call or remote program uses it. Programs stay usable."""
        self._closed = True
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kiln.Client {self._server or 'embedded'}{', closed' if self._closed else ''}>"

    def _connection(self) -> _native.ClientHandle:
        if self._closed:
            raise Error("the client is closed", "FAILED_PRECONDITION")
        handle = self._handle or _native.connect(*self._settings)
        self._handle = handle
        return handle


def _seconds(name: str, value: float | None, default: float) -> float:
    if value is not None and not value > 0:
        raise Error(f"{name} must be a number of seconds above zero, not {value}")
    return default if value is None else value


def _classify(model: FilePath | OnnxModel | bytes) -> tuple[_native.SourceKind, bytes]:
    if isinstance(model, bytes):
        return "model", model
    if isinstance(model, str) and _is_text(model):
        return "text", model.encode(errors="backslashreplace")
    if isinstance(model, str | os.PathLike):
        path = os.fsencode(model)
        if b"\0" in path:
            raise Error(f"{model!r} is not a path")
        return "path", path
    if type(model).__name__ != "ModelProto":
        raise Error(
            f"a model is a path, a graph's text or an onnx.ModelProto, not {type(model).__name__}"
        )
    try:
        return "model", model.SerializeToString()
    except Exception as error:
        raise Error(f"{error}; a model over 2 GiB must be saved with external data") from error


def _is_text(model: str) -> bool:
    """Every graph's text has a brace, and a space, bracket or quote; hardly any path has both."""
    return "{" in model and any(c in model for c in ' \n("') and not os.path.exists(model)


_clients: weakref.WeakSet[Client] = weakref.WeakSet()


@atexit.register
def _disconnect_all() -> None:
    """Waits for embedded servers to store their kernels. A later exit handler connects again."""
    for client in list(_clients):
        client._handle = None
