"""Convolutions and poolings over one to three axes. Gradients are the transposes of linear maps."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from cases import case, normal, samples

near = partial(case, ulps=64, floor=1)


@dataclass
class Window:
    """`pads` has the margins before and after each axis in turn."""

    size: list[int]
    strides: list[int]
    dilation: list[int]
    pads: list[int]

    def slide(self, x: np.ndarray, fill: float, overhang: float | None = None) -> np.ndarray:
        """[batch, channels, places..., cells of a window]. An `overhang` stands for ceil mode."""
        axes = tuple(range(2, x.ndim))
        margins = np.reshape([0, 0, 0, 0, *self.pads], (-1, 2))
        padded = np.pad(x, margins, constant_values=fill)
        extents = [(size - 1) * gap + 1 for size, gap in zip(self.size, self.dilation, strict=True)]
        places = [slice(None, None, stride) for stride in self.strides]
        if overhang is not None:
            extra = [(0, stride - 1) for stride in (1, 1, *self.strides)]
            padded = np.pad(padded, extra, constant_values=overhang)
            places = [slice(0, margins[i, 0] + x.shape[i], self.strides[i - 2]) for i in axes]
        windows = np.lib.stride_tricks.sliding_window_view(padded, extents, axes)
        windows = windows[(..., *places, *(slice(None, None, gap) for gap in self.dilation))]
        return windows.reshape(*windows.shape[: x.ndim], -1)

    def convolve(self, x: np.ndarray, w: np.ndarray) -> np.ndarray:
        """In two groups."""
        halves = zip(np.split(self.slide(x, 0), 2, 1), np.split(w, 2), strict=True)
        sums = [np.einsum("nc...k,ock->no...", a, b.reshape(*b.shape[:2], -1)) for a, b in halves]
        return np.concatenate(sums, 1)

    def average(self, x: np.ndarray, padding: float, overhang: float | None) -> np.ndarray:
        return np.nanmean(self.slide(x, padding, overhang), -1)

    def argmax(self, x: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        first = self.slide(x, -np.inf).argmax(-1, keepdims=True)
        return np.take_along_axis(self.slide(numbers, -1), first, -1)[..., 0]

    def pooling(self) -> str:
        return (
            f"kernel_size={self.size}, strides={self.strides}, dilation={self.dilation},"
            f" pad_list={self.pads}"
        )


WINDOWS = [
    ((8,), Window([3], [2], [1], [1, 1])),
    ((6, 5), Window([3, 2], [2, 1], [1, 2], [1, 0, 2, 1])),
    ((3, 4, 5), Window([2, 2, 3], [1, 2, 3], [1, 1, 1], [0, 1, 1, 0, 0, 1])),
]


def transposed(linear: Callable, shape: Sequence[int], dy: np.ndarray) -> np.ndarray:
    units = np.eye(int(np.prod(shape))).reshape(-1, *shape)
    return np.reshape([np.sum(linear(unit) * dy) for unit in units], shape)


def convolutions(image: tuple[int, ...], window: Window) -> None:
    x, w = normal(2, 4, *image), normal(6, 2, *window.size)
    dy = normal(*window.convolve(x, w).shape)
    options = f"stride={window.strides}, dilation={window.dilation}, group=2, pad_list="
    geometry = f"{options}{window.pads}"

    def input_gradient(a, b):
        return transposed(lambda unit: window.convolve(unit, b), x.shape, a)

    def filter_gradient(a, b):
        return transposed(partial(window.convolve, b), w.shape, a)

    near(f"Conv2D(a, b, {geometry})", window.convolve, x, w)
    near(f"Conv2DBackpropInput(a, b, {geometry}, shape={list(x.shape)})", input_gradient, dy, w)
    near(f"Conv2DBackpropFilter(a, b, {geometry}, shape={list(w.shape)})", filter_gradient, dy, x)


def transposed_convolutions() -> None:
    def spread(a, b, begin, end):
        full = np.zeros((1, 2, 20))
        for place, tap in itertools.product(range(4), range(3)):
            full[..., 2 + 2 * place + 2 * tap] += a[..., place] @ b[..., tap]
        return full[..., 2 + begin : 13 + end]

    for head, tail, extra in ((0, 0, 0), (1, 2, 1), (0, 0, 1), (-2, 0, 3), (3, -1, 0)):
        options = f"stride=2, dilation=2, pad_list=[{head},{tail}], output_padding={extra}"
        formula = partial(spread, begin=head, end=extra - tail)
        near(f"ConvTranspose(a, b, {options})", formula, normal(1, 3, 4), normal(3, 2, 3))


def averages(x: np.ndarray, window: Window) -> None:
    for ceil, counts in itertools.product((False, True), repeat=2):
        options = f"{window.pooling()}, ceil_mode={int(ceil)}, count_include_pad={int(counts)}"
        average = partial(
            window.average, padding=0 if counts else np.nan, overhang=np.nan if ceil else None
        )
        near(f"AvgPool(a, {options})", average, x)
        gradient = f"AvgPoolGrad(a, b, b, {options})"
        near(gradient, lambda a, b: transposed(average, a.shape, b), x, normal(*average(x).shape))


def maxima(x: np.ndarray, window: Window) -> None:
    options = window.pooling()
    case(f"MaxPool(a, {options}, ceil_mode=1)", lambda a: window.slide(a, -9, -9).max(-1), x)
    small = samples("uint8", *x.shape)
    case(f"MaxPool(a, {options})", lambda a: window.slide(a, 0).max(-1), small)
    x = x.round() + 1
    x.flat[4] = np.nan
    whole = np.arange(x.size).reshape(x.shape)
    cells = whole[0, 0].size
    by_columns = whole - whole[0, 0] + whole[0, 0].reshape(x.shape[:1:-1]).T
    onnx = f"{options}, whole_tensor=1, column_major=1"
    for given, numbers in ((options, whole % cells), (onnx, by_columns)):
        case(
            f"MaxPoolWithArgmax(a, {given})",
            lambda a: (window.slide(a, -9).max(-1), window.argmax(a, numbers)),
            x,
            dtype=["float32", "int64"],
        )
    chosen = window.argmax(x, whole)

    def gradients(a, b, _):
        return (np.bincount(chosen.ravel(), b.ravel(), a.size).reshape(a.shape),) * 2

    both = f"MaxPoolGrad(a, b, b, {options}), MaxPoolGradWithArgmax(a, b, c)"
    near(both, gradients, x, normal(*chosen.shape), chosen % cells)


def padding_alone() -> None:
    options = "kernel_size=2, strides=2, head=2, shape=[1,1,2]"
    x = np.array([[[1, 3]]], "float32")
    results = {"max": [-np.inf, 3], "argmax": [-1, 1], "mean": [np.nan, 2], "padded_mean": [0, 2]}
    for name, result in results.items():
        dtype = "int64" if name == "argmax" else "float32"
        case(f'Pool(a, reduction="{name}", {options})', lambda _: [[result]], x, dtype=dtype)
    case(f'PoolGrad(a, a, reduction="max", {options})', lambda _: [[[0, 3]]], x)
    case(f'PoolGrad(a, reduction="mean", {options})', lambda _: [[[1.5, 1.5]]], x)


def windows() -> None:
    for image, window in WINDOWS:
        convolutions(image, window)
        averages(normal(2, 2, *image), window)
        maxima(normal(2, 2, *image), window)
    transposed_convolutions()
    padding_alone()
    lower = 'MaxPool(a, kernel_size=2, pad_mode="SAME_LOWER")'
    case(lower, lambda a: Window([2], [1], [1], [1, 0]).slide(a, -9).max(-1), normal(1, 2, 5))
