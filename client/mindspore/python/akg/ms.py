"""What MindSpore calls, from several forked workers, for each kernel that its folder lacks."""

import fcntl
import hashlib
import json
import os
import subprocess
from pathlib import Path


def _is_built(info: Path) -> bool:
    try:
        digest = hashlib.sha256(info.with_suffix(".so").read_bytes()).hexdigest()
        return bool(json.loads(info.with_suffix(".json").read_bytes())["sha256"] == digest)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def compilewithjson(text: str, attrs: object = None) -> bool:
    """The first call builds the whole batch, whose files MindSpore has already written."""
    name = json.loads(text)["op"]
    if "/" in name or not name:
        raise ValueError(f"kiln: {name!r} cannot be the name of a kernel")
    folder = Path(os.environ["MS_COMPILER_CACHE_PATH"], "akg_kernel_meta")
    folder.mkdir(mode=0o700, exist_ok=True)
    info = folder / f"{name}.info"
    with open(folder / ".lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_built(info):
            return True
        command = [os.environ["KILN_MINDSPORE_COMMAND"], "mindspore", f"--build={info}"]
        # Returning true without a library is no way out: MindSpore cannot always undo a fusion.
        return subprocess.run(command, input=text.encode()).returncode == 0
