"""Where bench/run leaves what it builds and installs."""

import sys
from pathlib import Path

BUILT = Path(__file__).parents[2] / "bazel-bin"
PEERS = Path(sys.prefix)
