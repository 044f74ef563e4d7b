"""Usage: archive FOLDER OUT.tar.gz. The same files always give the same bytes."""

import gzip
import io
import os
import sys
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from deploy.packaging.elf import MAGIC

# 2000-01-01. Some programs take a time of zero for an error.
_TIME = 946684800


@dataclass(frozen=True)
class Folder:
    mode: int = 0o755
    owner: int = 0


@dataclass(frozen=True)
class Link:
    target: str


type Entry = bytes | Path | Folder | Link


def files_under(folder: Path) -> dict[str, Entry]:
    return {
        str(Path(parent, name).relative_to(folder)): Path(parent, name)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
    }


def _add(tar: tarfile.TarFile, name: str, entry: Entry) -> None:
    info = tarfile.TarInfo(name)
    info.mtime = _TIME
    match entry:
        case Folder(mode, owner):
            info.type, info.mode, info.uid, info.gid = tarfile.DIRTYPE, mode, owner, owner
            tar.addfile(info)
        case Link(target):
            info.type, info.mode, info.linkname = tarfile.SYMTYPE, 0o777, target
            tar.addfile(info)
        case _:
            data = entry.read_bytes() if isinstance(entry, Path) else entry
            # By content, since Bazel marks every output executable.
            info.mode = 0o755 if data.startswith((MAGIC, b"#!")) else 0o644
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))


def write_tar(entries: Mapping[str, Entry], out: Path) -> None:
    """Adds the folders that `entries` imply, and compresses if `out` ends in .gz."""
    parents = {str(parent) for name in entries for parent in PurePosixPath(name).parents[:-1]}
    complete: dict[str, Entry] = {**dict.fromkeys(parents, Folder()), **entries}
    with (
        out.open("wb") as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) if out.suffix == ".gz" else file as stream,
        tarfile.open(fileobj=stream, mode="w") as tar,
    ):
        for name in sorted(complete):
            _add(tar, name, complete[name])


if __name__ == "__main__":
    write_tar(files_under(Path(sys.argv[1])), Path(sys.argv[2]))
