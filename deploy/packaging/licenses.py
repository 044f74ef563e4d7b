"""Collects the licences of conda packages that Kiln ships."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# GCC's packages hold only their exception to the GPL, whose text comes with binutils.
_GCC_EXCEPTION = "GCC-exception"
_GPL_PACKAGE, _GPL_FILE = "binutils", "COPYING3"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    license: str
    files: frozenset[str]  # Relative to the environment.
    download: Path

    def license_folder(self) -> Path:
        if not self.download.is_dir():
            raise SystemExit(
                f"{self.download} held the licence of {self.name}, and is gone. "
                "Delete the build environment, which ./bazelw will then install again."
            )
        return self.download / "info/licenses"


def installed_packages(prefix: Path) -> dict[str, Package]:
    records = (json.loads(file.read_bytes()) for file in (prefix / "conda-meta").glob("*.json"))
    return {
        record["name"]: Package(
            record["name"],
            record["version"],
            record["license"],
            frozenset(record["files"]),
            Path(record["extracted_package_dir"]),
        )
        for record in records
    }


def copy_licenses(prefix: Path, files: Iterable[Path], names: Iterable[str], out: Path) -> None:
    """Fills `out` for the packages that own `files`, and for those in `names`."""
    packages = installed_packages(prefix)
    shipped = {str(file.resolve().relative_to(prefix.resolve())) for file in files}
    owners = {package.name for package in packages.values() if package.files & shipped}
    index = []
    for package in (packages[name] for name in sorted({*owners, *names})):
        index.append(f"{package.name} {package.version}: {package.license}\n")
        folder = out / package.name
        texts = [prefix / file for file in package.files if "share/licenses/" in file]
        if _GCC_EXCEPTION in package.license:
            texts.append(packages[_GPL_PACKAGE].license_folder() / _GPL_FILE)
        if package.license_folder().is_dir():
            shutil.copytree(package.license_folder(), folder, copy_function=shutil.copyfile)
        for text in sorted(texts):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, folder / text.name)
    (out / "THIRD_PARTY.txt").write_text("".join(index))
