"""Usage: base_layer PREFIX OUT.tar.gz. Writes what the image needs beside Kiln's archive."""

import subprocess
import sys
import tempfile
from pathlib import Path

from deploy.packaging.archive import Entry, Folder, Link, files_under, write_tar
from deploy.packaging.bundle import GLIBC_LIBRARIES
from deploy.packaging.licenses import copy_licenses

USER_ID = 65532
HOME = "/home/kiln"
CACHE = "/var/cache/kiln"

_SYSROOT = "x86_64-conda-linux-gnu/sysroot"
# getaddrinfo opens these when it is first called.
_NAME_SERVICES = ("libnss_dns.so.2", "libnss_files.so.2")

_SYSTEM: dict[str, Entry] = {
    "etc/passwd": f"root:x:0:0::/:\nkiln:x:{USER_ID}:{USER_ID}::{HOME}:\n".encode(),
    "etc/group": f"root:x:0:\nkiln:x:{USER_ID}:\n".encode(),
    "etc/nsswitch.conf": b"passwd: files\ngroup: files\nhosts: files dns\n",
    # gRPC and OpenSSL look for the trusted certificates under different names.
    "etc/ssl/certs/ca-bundle.crt": Link("ca-certificates.crt"),
    "dev": Folder(),
    "proc": Folder(),
    "sys": Folder(),
    "tmp": Folder(0o1777),
    HOME[1:]: Folder(0o700, USER_ID),
    CACHE[1:]: Folder(0o700, USER_ID),
}


def main(prefix: Path, out: Path) -> None:
    glibc = [prefix / _SYSROOT / "lib64" / name for name in GLIBC_LIBRARIES + _NAME_SERVICES]
    certificates = prefix / "ssl/cacert.pem"
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        (root / "lib64").mkdir()
        for library in glibc:
            copy = root / "lib64" / library.name
            subprocess.check_call([prefix / "bin/llvm-strip", "--strip-debug", library, "-o", copy])
        copy_licenses(prefix, [*glibc, certificates], [], root / "share/licenses/base")
        entries = files_under(root) | _SYSTEM
        write_tar(entries | {"etc/ssl/certs/ca-certificates.crt": certificates}, out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
