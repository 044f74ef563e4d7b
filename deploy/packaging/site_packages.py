"""Usage: site_packages VERSION TAG PYPROJECT BUNDLE SOURCE... OUT

Lays out the Python package as its wheel holds it, so that OUT can be put on PYTHONPATH.
"""

import shutil
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def _write(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def write_metadata(folder: Path, project: dict[str, Any], version: str, tag: str) -> None:
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {project['name']}",
        f"Version: {version}",
        f"Summary: {project['description']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in project["dependencies"]),
    ]
    _write(folder / "METADATA", metadata)
    wheel = ["Wheel-Version: 1.0", "Generator: kiln", "Root-Is-Purelib: false", f"Tag: {tag}"]
    _write(folder / "WHEEL", wheel)
    entry_points = []
    for group, entries in project.get("entry-points", {}).items():
        entry_points += [f"[{group}]", *(f"{name} = {value}" for name, value in entries.items())]
    _write(folder / "entry_points.txt", entry_points)


def main(version: str, tag: str, pyproject: str, bundle: str, *paths: str) -> None:
    *sources, out = map(Path, paths)
    project = tomllib.loads(Path(pyproject).read_text())["project"]
    for file in Path(bundle).rglob("*"):
        if file.is_file():
            target = out / file.relative_to(bundle)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target)
    for source in sources:
        target = out / source.relative_to("python")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    _write(out / "kiln/_version.py", [f'__version__ = "{version}"'])
    write_metadata(out / f"{project['name']}-{version}.dist-info", project, version, tag)


if __name__ == "__main__":
    main(*sys.argv[1:])
