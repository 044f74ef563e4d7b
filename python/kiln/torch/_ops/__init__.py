"""The table that maps ATen's ops onto Kiln's."""

from kiln.torch._ops import (  # noqa: F401  Each adds its rules to the table.
    attention,
    elementwise,
    indexing,
    layers,
    reductions,
    shapes,
)
from kiln.torch._ops.table import RULES, VIEWS

__all__ = ["RULES", "VIEWS"]
