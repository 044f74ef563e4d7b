"""Runs a program under chroot, as a container: without root, on read-only files of its own."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from chart import CHECKOUT, run

IMAGE = CHECKOUT / "bazel-bin/deploy/kiln-image.tar"
ARCHIVE = CHECKOUT / "bazel-bin/deploy/kiln.tar.gz"


@dataclass
class Image:
    root: Path
    config: dict
    # Folders of this machine, by the path at which the container sees them.
    borrowed: dict = field(default_factory=dict)


def unpack_image(folder):
    """Skopeo reads the image and checks its digests."""
    copy, root = folder / "copy", folder / "root"
    run("skopeo", "--insecure-policy", "copy", f"oci-archive:{IMAGE}", f"dir:{copy}")
    manifest = json.loads((copy / "manifest.json").read_text())
    config, *layers = (
        copy / blob["digest"].removeprefix("sha256:")
        for blob in [manifest["config"], *manifest["layers"]]
    )
    root.mkdir()
    for layer in layers:
        run("tar", "--numeric-owner", "-xpf", layer, "-C", root)
    return Image(root, json.loads(config.read_text())["config"])


def host_image(root, tools=None):
    """This machine's system folders, and `tools` at /opt/tools. No home folder, so no conda."""
    root.mkdir()
    borrowed = {path: path for path in ("/usr", "/bin", "/lib", "/lib64")}
    config = {"User": "65534:65534", "Env": ["PATH=/opt/tools/bin:/usr/bin:/bin"]}
    return Image(root, config, borrowed | ({"/opt/tools": tools} if tools else {}))


class Container:
    def __init__(self, image, folder):
        self.root, self.log = folder / "root", folder / "log"
        self.user = image.config["User"]
        self.environment = dict(entry.split("=", 1) for entry in image.config["Env"])
        self._borrowed = image.borrowed
        self._writable = []
        folder.mkdir()
        run("cp", "-al", image.root, self.root)

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def write(self, path, text, mode=0o644, group=0):
        file = self.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        os.chown(file, 0, group)
        file.chmod(mode)

    def add_empty_dir(self, path, group=0):
        folder = self.path(path)
        folder.mkdir(parents=True, exist_ok=True)
        os.chown(folder, 0, group)
        folder.chmod(0o2777)
        self._writable.append(folder)

    def run(self, *command):
        return run(*self._enter(command))

    def start(self, *command):
        with self.log.open("w") as log:
            return subprocess.Popen(self._enter(command), stdout=log, stderr=log)

    def _enter(self, command):
        root = self.root
        steps = [["mount", "--bind", root, root]]
        for device in ("/dev/null", "/dev/urandom"):
            self.write(device, "")
            steps.append(["mount", "--bind", device, self.path(device)])
        for path, source in {"/proc": "/proc", **self._borrowed}.items():
            self.path(path).mkdir(parents=True, exist_ok=True)
            steps.append(["mount", "-o", "bind,ro", source, self.path(path)])
        steps += [["mount", "--bind", folder, folder] for folder in self._writable]
        steps.append(["mount", "-o", "remount,bind,ro", root])
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        chroot = ["/usr/sbin/chroot", f"--userspec={self.user}", "--groups=", root]
        steps.append(["exec", "setpriv", "--no-new-privs", "env", "-i", *variables, *chroot])
        script = "\n".join(shlex.join(map(str, step)) for step in steps) + ' "$@"'
        return ["unshare", "--mount", "sh", "-ec", script, "sh", *command]
