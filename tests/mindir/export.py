"""Exports networks with MindSpore, each beside MindSpore's own results, for check_models.

Usage: export.py FOLDER [--all | NAME...]
"""

import sys
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore.train import serialization
from networks import CASES, QUICK, Case


def flatten(result):
    if isinstance(result, tuple | list):
        return [tensor for part in result for tensor in flatten(part)]
    return [result.asnumpy() if isinstance(result, ms.Tensor) else np.asarray(result)]


def export(case: Case, folder: Path) -> None:
    def call(prefix, arrays):
        for i, array in enumerate(flatten(network(*map(ms.Tensor, arrays)))):
            np.save(folder / f"{prefix}output_{i}.npy", array)

    def save_inputs(prefix, arrays):
        for i, array in enumerate(arrays):
            np.save(folder / f"{prefix}input_{i}.npy", array)

    def example(array):
        if not case.unknown_axes:
            return ms.Tensor(array)
        shape = [None if axis in case.unknown_axes else n for axis, n in enumerate(array.shape)]
        return ms.Tensor(shape=shape, dtype=ms.Tensor(array).dtype)

    folder.mkdir(parents=True, exist_ok=True)
    network = case.make().set_train(case.trains)
    # MindSpore moves weights to other files above this many KiB.
    serialization.TOTAL_SAVE = 0 if case.external else 1 << 20
    ms.export(
        network, *map(example, case.inputs), file_name=str(folder / "model"), file_format="MINDIR"
    )
    if case.external:
        (folder / "model_graph.mindir").rename(folder / "model.mindir")
    save_inputs("", case.inputs)
    call("", case.inputs)
    if case.trains:
        call("second_", case.inputs)
    if case.other_inputs:
        save_inputs("alt_", case.other_inputs)
        call("alt_", case.other_inputs)
    for weight in network.get_parameters() if case.trains else ():
        np.save(folder / f"weight_{weight.name}.npy", weight.asnumpy())


def main(folder: str, *names: str) -> None:
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_device("CPU")
    ms.set_seed(1)
    for name in CASES if names == ("--all",) else names or QUICK:
        export(CASES[name], Path(folder, name))


if __name__ == "__main__":
    main(*sys.argv[1:])
