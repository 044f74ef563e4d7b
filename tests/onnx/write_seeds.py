"""Usage: write_seeds.py FOLDER

Writes ONNX's smaller node cases there, for the fuzzer to start from.
"""

import sys
from pathlib import Path

from node_cases import all_cases, with_constant_shapes

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for case in all_cases():
    data = with_constant_shapes(case)[0].SerializeToString()
    if len(data) <= 4096:
        (folder / case.name).write_bytes(data)
