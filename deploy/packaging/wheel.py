"""Usage: wheel FOLDER OUT.whl. The same files always give the same bytes."""

import base64
import hashlib
import stat
import sys
import zipfile
from pathlib import Path

from deploy.packaging.archive import files_under
from deploy.packaging.elf import MAGIC


def _add(wheel: zipfile.ZipFile, name: str, data: bytes) -> None:
    info = zipfile.ZipInfo(name, date_time=(2000, 1, 1, 0, 0, 0))
    # By content, since Bazel marks every output executable.
    info.external_attr = (stat.S_IFREG | (0o755 if data.startswith(MAGIC) else 0o644)) << 16
    wheel.writestr(info, data, zipfile.ZIP_DEFLATED)


def write_wheel(folder: Path, out: Path) -> None:
    (metadata,) = folder.glob("*.dist-info")
    record = []
    with zipfile.ZipFile(out, "w") as wheel:
        for name in sorted(files_under(folder)):
            data = (folder / name).read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record.append(f'"{name}",sha256={digest},{len(data)}\n')
            _add(wheel, name, data)
        record.append(f"{metadata.name}/RECORD,,\n")
        _add(wheel, f"{metadata.name}/RECORD", "".join(record).encode())


if __name__ == "__main__":
    write_wheel(Path(sys.argv[1]), Path(sys.argv[2]))
