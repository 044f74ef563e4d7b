"""Chooses the OpenMP runtime before the extension does: two in one process fight over its cores.

The package has a libgomp.so.1, which PyPI's PyTorch shares whichever comes first. In a conda
environment that name may stand for LLVM's runtime, which MKL uses under another name.
"""

import contextlib
import ctypes
import os
import sys

if os.path.exists(f"{sys.base_prefix}/lib/libgomp.so.1"):
    # By name, so that the loader remembers the name, and keeps to a runtime that it already has.
    with contextlib.suppress(OSError):
        ctypes.CDLL("libgomp.so.1")
