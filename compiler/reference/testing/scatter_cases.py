"""Scatters, the gradients that are made of them, and padding."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
from cases import ALL, case, normal, samples

near = partial(case, ulps=8, floor=1)

FOLDS: dict[str, Callable] = {
    "overwrite": np.ndarray.__setitem__,
    "add": np.add.at,
    "mul": np.multiply.at,
    "max": np.maximum.at,
    "min": np.minimum.at,
}


def scattered(x: np.ndarray, index: object, updates: np.ndarray, fold: str = "add") -> np.ndarray:
    result = x.copy()
    FOLDS[fold](result, index, updates)
    return result


def along(index: np.ndarray, axis: int) -> tuple[np.ndarray, ...]:
    grid = list(np.indices(index.shape))
    grid[axis] = index
    return tuple(grid)


def primitive() -> None:
    indices = np.array([[3, 0, 3], [1, 2, 1]], "int32")
    for dtype, fold in itertools.product(ALL[:-1], FOLDS):
        near(
            f'Scatter(a, b, c, axis=1, reduction="{fold}")',
            lambda a, b, c: scattered(a, np.s_[:, b], c, fold),
            samples(dtype, 2, 5, 2),
            indices,
            samples(dtype, 2, 2, 3, 2),
        )

    def batched(a, b, c):
        return np.stack([scattered(a[i], np.s_[:, b[i]], c[i]) for i in (0, 1)])

    operands = normal(2, 3, 4), indices, normal(2, 3, 3)
    near("ScatterAdd(a, b, c, axis=2, batch_dims=1)", batched, *operands)


def composites() -> None:
    x, index, updates = normal(3, 4, 3), np.array([[[1, -1], [1, 3], [0, 0]]] * 2), normal(2, 4, 2)

    def elements(a, b, c):
        return tuple(scattered(a, along(b, 1), c[:, :3], fold) for fold in ("max", "add"))

    both = 'ScatterElements(a, b, c, axis=1, reduction="max"), ScatterAddD(a, b, c, axis=-2)'
    near(both, elements, x, index, updates)
    gradient = "GatherDGradV2(a, b, c, axis=1)"
    near(gradient, lambda a, b, c: scattered(0 * a, along(b, 1), c), x, index, normal(2, 3, 2))
    rows = np.array([[2, 3], [0, 1], [2, 3]])
    for call, fold, given in (
        ("TensorScatterAdd(a, b, c)", "add", rows),
        ("TensorScatter(a, b, c, from_end=true)", "overwrite", rows - [3, 0]),
    ):
        near(call, lambda a, b, c: scattered(a, tuple(b.T), c, fold), x, given, normal(3, 3))
    near(
        "UnsortedSegmentSum(a, b, num_segments=4)",
        lambda a, b: scattered(np.zeros((4, 3)), b[b >= 0], a[b >= 0]),
        x,
        np.array([[2, 0, -1, 2]] * 3, "int32"),
    )


def slices() -> None:
    x = normal(3, 7)
    for options, cut in (("begin=2", np.s_[:, 2:5]), ("begin=-6, step=2", np.s_[:, 1::2])):
        call = f"SliceScatter(a, b, axis=1, {options})"
        case(call, lambda a, b: scattered(a, cut, b, "overwrite"), x, normal(3, 3))
    cuts = {
        "begin=[1,5], end=[3,0], strides=[1,-2]": np.s_[1:3, 5:0:-2],
        "begin=[-1,1], end=[0,4], strides=[1,1], shrink_axis_mask=1": np.s_[-1, 1:4],
    }
    for options, index in cuts.items():
        call = f"StridedSliceGrad(a, shape=[3,7], {options})"
        case(call, lambda a: scattered(np.zeros((3, 7)), index, a), x[index].copy())
    for mode in ("constant", "reflect", "edge", "wrap"):
        call = f'Pad(a, head=[8,-2], tail=[1,3], mode="{mode}")'
        case(call, lambda a: np.pad(a[:, 2:], [(8, 1), (0, 3)], mode), x)
    case("Pad(a, 7, head=1, tail=-1)", lambda a: [7, a[0]], np.array([2**53 + 1, 5]))


def scatters() -> None:
    primitive()
    composites()
    slices()
