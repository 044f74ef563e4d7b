"""Where bench/run leaves what it builds and installs."""

import os
import sys
from pathlib import Path

BUILT = Path(__file__).parents[2] / "bazel-bin"
PEERS = Path(sys.prefix)
TOOLCHAIN = Path(os.environ["KILN_TOOLCHAIN"])
