"""What Kiln's Ascend kernels do, counted on the stand-in CANN."""

from pathlib import Path

KILN = Path(__file__).parents[2] / "bazel-bin/kiln"
TARGET = "Ascend910B2"
