"""Installs a list of pins into a prefix: conda-forge packages, then lines marked `pip:`."""

from __future__ import annotations

import asyncio
import fcntl
import importlib
import subprocess
import sys
from pathlib import Path

INSTALLER = "py-rattler==0.30.*"
PIP_MARK = "pip:"


def pip_install(python: str | Path, *arguments: str) -> None:
    subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)


async def conda_install(specs: list[str], prefix: Path) -> None:
    installer = prefix.parent / "installer"
    if not (installer / "rattler").exists():
        pip_install(sys.executable, f"--target={installer}", INSTALLER)
    sys.path.insert(0, str(installer))
    rattler = importlib.import_module("rattler")
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(packages, prefix, show_progress=False)


def main(pins: Path, prefix: Path) -> None:
    lines = [line for line in pins.read_text().splitlines() if line and not line.startswith("#")]
    wheels = [line.removeprefix(PIP_MARK).strip() for line in lines if line.startswith(PIP_MARK)]
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        ready = prefix / ".ready"
        if ready.exists():
            return
        print(f"Installing the {pins.stem} environment into {prefix}", flush=True)
        asyncio.run(conda_install([line for line in lines if not line.startswith(PIP_MARK)], prefix))
        if wheels:
            pip_install(prefix / "bin/python", *wheels)
        ready.touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
