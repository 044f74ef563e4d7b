"""The Python package on the stand-in CANN, which a process must be started with."""

import subprocess
import sys

SCRIPT = """
import numpy as np, kiln
text = "graph g(w: float32[n,8], x: float32[n,8]) { update w = Add(w, x)  return Neg(x) as y }"
program = kiln.Client().compile(text, target="Ascend910B2")
for remote in False, True:
    w, x = np.ones((8, 3), np.float32).T, np.arange(24, dtype=np.float32).reshape(3, 8)
    with program.load(remote=remote) as loaded:
        np.testing.assert_array_equal(loaded.run({"w": w, "x": x})["y"], -x)
    np.testing.assert_array_equal(w, x + 1)
"""


def test_runs_on_a_card_here_and_on_the_executor():
    subprocess.run(["tests/ascend_sim/enter", sys.executable, "-c", SCRIPT], check=True)
