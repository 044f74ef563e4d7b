"""Runs at the start of every Python process of a job, and adjusts MindSpore as it is imported."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

FLAGS, FOLDER = "MS_DEV_GRAPH_KERNEL_FLAGS", "MS_COMPILER_CACHE_PATH"
USER_FLAGS = "KILN_MINDSPORE_USER_FLAGS"
# The same two, as the command last set them.
SET_FLAGS, SET_FOLDER = "KILN_MINDSPORE_FLAGS", "KILN_MINDSPORE_FOLDER"
# MindSpore's compiler process needs a few modules under these, but not a second spent on them.
EMPTY_FOR_COMPILER = ("mindspore", "mindspore._extends")


def start_again(flags: str, folder: str) -> None:
    """Takes the variables that the command gives a job with these settings."""
    import json
    import subprocess

    show = "import json, os; print(json.dumps(dict(os.environ)))"
    command = [
        os.environ["KILN_MINDSPORE_COMMAND"],
        "mindspore",
        "--",
        sys.executable,
        "-ISc",
        show,
    ]
    given = {**os.environ, FLAGS: flags, FOLDER: folder}
    variables = json.loads(subprocess.check_output(command, env=given))
    os.environ[FLAGS] = os.environ[SET_FLAGS] = variables[FLAGS]
    # New flags alone must not move the folder, as they would if the server had gone meanwhile.
    if folder != os.environ[SET_FOLDER]:
        os.environ[FOLDER] = os.environ[SET_FOLDER] = variables[FOLDER]


def follow_script(native: Any) -> None:
    """Makes each graph's compile heed the flags and the folder that the script has chosen.

    Left alone, MindSpore would prefer the command's flags to the script's, and the script's folder,
    which may hold any compiler's kernels, to the command's.
    """
    context, names = native.MSContext.get_instance(), native.ms_ctx_param
    applied: str | None = os.environ.setdefault(USER_FLAGS, "")

    def apply_settings(jit_flags: str) -> None:
        nonlocal applied
        if os.environ.get(FLAGS) != os.environ[SET_FLAGS]:
            os.environ[USER_FLAGS], applied = os.environ.get(FLAGS, ""), None
        flags = os.environ[USER_FLAGS] or jit_flags or context.get_param(names.graph_kernel_flags)
        in_context = context.get_param(names.compile_cache_path)
        folder = in_context or os.environ.get(FOLDER, "")
        if (flags, folder) != (applied, os.environ[SET_FOLDER]):
            start_again(flags, folder)
            applied = flags
        if in_context:
            context.set_param(names.compile_cache_path, os.environ[SET_FOLDER])

    def after_settings(compile_graph: Callable[..., Any]) -> Callable[..., Any]:
        def compile(*arguments: Any, **keywords: Any) -> Any:
            config = arguments[-1] if isinstance(arguments[-1], dict) else {}
            apply_settings(config.get("graph_kernel_flags", ""))
            return compile_graph(*arguments, **keywords)

        return compile

    for executor in (native.GraphExecutor_, native.JitExecutor_):
        executor.compile = after_settings(executor.compile)


class MindSporeFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name not in EMPTY_FOR_COMPILER:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return None
        loader: Any = spec.loader
        if sys.argv and sys.argv[0].endswith("/_extends/remote/kernel_build_server_akg.py"):
            loader.exec_module = lambda module: None
        elif name == "mindspore":
            run = loader.exec_module

            def run_and_follow(module: Any) -> None:
                run(module)
                follow_script(module._c_expression)

            loader.exec_module = run_and_follow
        return spec


def run_hidden_sitecustomize() -> None:
    """The user's or the system's own, further down the path."""
    later = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec = PathFinder.find_spec(__name__, later)
    if spec and spec.loader:
        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if SET_FOLDER in os.environ:
    sys.meta_path.insert(0, MindSporeFinder())
run_hidden_sitecustomize()
