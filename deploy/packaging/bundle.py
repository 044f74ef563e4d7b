"""Makes a folder of programs and shared objects that runs from anywhere, given only glibc.

The libraries that they need are copied under new names, so that a process may also hold another
gRPC, Protobuf, oneDNN or libstdc++, as Python with PyTorch or MindSpore does.
"""

import argparse
import os
import re
import shutil
import subprocess
from pathlib import Path

from deploy.packaging.elf import MAGIC, Elf
from deploy.packaging.licenses import copy_licenses

GLIBC_LIBRARIES = (
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
)
# A process must have only one OpenMP thread pool and one unwinder. These keep their names, so
# that a copy which is already loaded, such as PyTorch's, is used instead.
SHARED_WITH_HOST = ("libgomp.so.1", "libgcc_s.so.1")
# The newest symbols that a host is asked for: those of manylinux_2_28.
NEWEST_VERSIONS = {"GLIBC": (2, 28), "GCC": (7, 0, 0)}
# Linked statically or made of headers, so no library file leads to them.
COMPILED_IN = ("cli11", "cpp-httplib", "dlpack", "llvmdev", "nlohmann_json")

# Conda compiles the environment's path into its libraries, and OpenSSL loads its configuration,
# plug-ins and trusted certificates from there. Certificates now come from the host: a file on Red
# Hat and openEuler, a folder on Debian and SUSE. The rest moves to where only root can write, and
# not to the host's own, which may configure another OpenSSL.
NEW_PREFIX = b"/opt/kiln"
HOST_PATHS = {
    b"/ssl/cert.pem": b"/etc/ssl/certs/ca-bundle.crt",
    b"/ssl/certs": b"/etc/ssl/certs",
}


def bundled_name(library: str) -> str:
    return library if library in SHARED_WITH_HOST else "libkiln_" + library.removeprefix("lib")


def without_prefix(data: bytes, prefix: bytes) -> bytes:
    """Rewrites the C strings that hold `prefix`, within the padding that conda left after them."""

    def rewrite(match: re.Match[bytes]) -> bytes:
        text = match[0].rstrip(b"\0")
        new = HOST_PATHS.get(text.removeprefix(prefix)) or text.replace(prefix, NEW_PREFIX)
        if len(new) >= len(match[0]):
            raise SystemExit(f"a library has no room for {new!r} in place of {text!r}")
        return new.ljust(len(match[0]), b"\0")

    return re.sub(re.escape(prefix) + rb"[^\0]*\0+", rewrite, data)


def check_versions(elf: Elf, name: str) -> None:
    for version in elf.needed_versions():
        family, _, number = version.partition("_")
        newest = NEWEST_VERSIONS.get(family)
        if newest and not (number[0].isdigit() and tuple(map(int, number.split("."))) <= newest):
            raise SystemExit(f"{name} needs {version}, which the oldest supported Linux lacks")


class Bundle:
    def __init__(self, prefix: Path, library_folder: Path) -> None:
        self._prefix = prefix
        self._library_folder = library_folder
        self.libraries: set[Path] = set()  # The originals of those copied so far.

    def add(self, source: Path, target: Path) -> None:
        """Copies any file; a program or shared object brings the libraries that it needs."""
        target.parent.mkdir(parents=True, exist_ok=True)
        with source.open("rb") as file:
            is_elf = file.read(len(MAGIC)) == MAGIC
        if is_elf:
            self._add_elf(source, target)
        else:
            shutil.copyfile(source, target)

    def _add_library(self, name: str) -> None:
        source = self._prefix / "lib" / name
        if source in self.libraries:
            return
        if not source.exists():
            raise SystemExit(f"{name} is needed, and is neither glibc's nor in {source.parent}")
        self.libraries.add(source)
        self.add(source, self._library_folder / bundled_name(name))

    def _add_elf(self, source: Path, target: Path) -> None:
        is_library = source in self.libraries
        self._run("llvm-strip", "--strip-all", source, "-o", target)
        target.chmod(0o755)
        data = target.read_bytes()
        elf = Elf(without_prefix(data, bytes(self._prefix)) if is_library else data)
        check_versions(elf, source.name)
        elf.weaken_unique_symbols()
        target.write_bytes(elf.data)

        needed = [name for name in elf.needed_libraries() if name not in GLIBC_LIBRARIES]
        # DT_RPATH, because LD_LIBRARY_PATH would come before a DT_RUNPATH.
        to_libraries = os.path.relpath(self._library_folder, target.parent)
        rpath = ["--force-rpath", "--set-rpath", f"$ORIGIN/{to_libraries}"]
        # A file that needs none may be installed elsewhere, where the path would lead to another's.
        self._run("patchelf", *(rpath if needed else ["--remove-rpath"]), target)
        renames = ["--set-soname", target.name] if is_library else []
        for name in needed:
            renames += ["--replace-needed", name, bundled_name(name)]
        if renames:
            self._run("patchelf", *renames, target)
        for name in needed:
            self._add_library(name)

    def _run(self, tool: str, *arguments: str | Path) -> None:
        subprocess.run([self._prefix / "bin" / tool, *arguments], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="the build environment")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--libraries", required=True, help="their folder, under --out")
    parser.add_argument("--licenses", required=True, help="their folder, under --out")
    parser.add_argument("--file", nargs=2, action="append", metavar=("SOURCE", "TARGET"))
    options = parser.parse_args()

    bundle = Bundle(options.prefix, options.out / options.libraries)
    for source, target in options.file:
        bundle.add(Path(source), options.out / target)
    copy_licenses(options.prefix, bundle.libraries, COMPILED_IN, options.out / options.licenses)


if __name__ == "__main__":
    main()
