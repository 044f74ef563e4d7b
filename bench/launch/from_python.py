"""What a launch from Python costs. Run it as `python/run bench/launch/from_python.py`."""

import timeit
from collections.abc import Callable

import numpy as np

import kiln

GRAPH = "graph g(x: float32[n,m], y: float32[n,m]) { return Add(Mul(x, y), 1) as z }"


def report(name: str, call: Callable[[], object], calls: int = 20_000) -> None:
    seconds = min(timeit.repeat(call, number=calls, repeat=5)) / calls
    print(f"{name:36} {seconds * 1e6:9.2f} us")


def main() -> None:
    program = kiln.Client().compile(GRAPH)
    loaded, remote = program.load(), program.load(remote=True)
    x, y, z = (np.ones((4, 4), np.float32) for _ in range(3))
    feeds, out, strided = {"x": x, "y": y}, {"z": z}, {"x": x.T, "y": y}
    launch = loaded.prepare([x.shape, y.shape]).launch
    addresses = [array.ctypes.data for array in (x, y, z)]
    report("4 x 4: run", lambda: loaded.run(feeds))
    report("4 x 4: run with out", lambda: loaded.run(feeds, out=out))
    report("4 x 4: run with a strided input", lambda: loaded.run(strided))
    report("4 x 4: launch on addresses", lambda: launch(*addresses))
    report("4 x 4: run on the executor", lambda: remote.run(feeds), calls=200)

    large = {name: np.ones((4096, 4096), np.float32) for name in feeds}
    kept = loaded.run(large)
    report("4096 x 4096: run", lambda: loaded.run(large), calls=10)
    report("4096 x 4096: run with out", lambda: loaded.run(large, out=kept), calls=10)


if __name__ == "__main__":
    main()
