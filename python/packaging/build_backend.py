"""The PEP 517 backend that `pip install .` calls. Bazel does the work."""

import os
import runpy
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def _environment() -> dict[str, str]:
    """Undoes pip's isolation, which would hide their own packages from the toolchain's Pythons."""
    variables = dict(os.environ)
    variables.pop("PYTHONPATH", None)
    variables.pop("PYTHONNOUSERSITE", None)
    variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    return variables


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip often builds in a clone that it then deletes, so no server or output is left behind.
    # Bazel's disk cache makes the next build quick.
    with tempfile.TemporaryDirectory(prefix="kiln-build-") as scratch:
        startup = ["--batch", f"--output_base={scratch}/base"]
        build = ["build", f"--symlink_prefix={scratch}/", "//python:wheel"]
        subprocess.run(
            [ROOT / "bazelw", *startup, *build], cwd=ROOT, env=_environment(), check=True
        )
        (wheel,) = Path(scratch, "bin/python").glob("*.whl")
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    version = runpy.run_path(str(ROOT / "bazel/version.bzl"))["VERSION"]
    files = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    stem = f"kiln-{version}"
    with (
        tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive,
        tempfile.NamedTemporaryFile("w") as metadata,
    ):
        for file in filter(None, files.split("\0")):
            archive.add(ROOT / file, f"{stem}/{file}")
        print(f"Metadata-Version: 2.1\nName: kiln\nVersion: {version}", file=metadata, flush=True)
        archive.add(metadata.name, f"{stem}/PKG-INFO")
    return f"{stem}.tar.gz"
