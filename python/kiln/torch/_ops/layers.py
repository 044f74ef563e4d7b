"""Matrix products, convolutions, poolings and norms."""

from typing import Any

import torch

from kiln.torch._ops.table import lowers
from kiln.torch._sizes import Unsupported
from kiln.torch._writer import Tensor, Writer, wide


def need_library(*tensors: Tensor) -> None:
    """Kiln's library calls compute in float32."""
    for x in tensors:
        if wide(x.dtype) != torch.float32:
            raise Unsupported(f"of {x.dtype}")
        if 0 in x.shape:
            raise Unsupported("of an empty tensor")


@lowers("mm bmm")
def _matmul(w: Writer, a: Tensor, b: Tensor) -> str:
    need_library(a, b)
    return w.op("MatMul", a, b)


@lowers("addmm")
def _addmm(w: Writer, bias: Tensor, a: Tensor, b: Tensor, beta: Any, alpha: Any) -> str:
    need_library(a, b)
    return w.op("Gemm", a, b, bias, alpha=float(alpha), beta=float(beta))


def _each(values: list[int], rank: int) -> list[int]:
    return values * rank if len(values) == 1 else values


def _margins(padding: list[int], rank: int) -> list[int]:
    return [size for size in _each(padding, rank) for _ in range(2)]


def _geometry(x: Tensor, stride: Any, padding: Any, dilation: Any, groups: int) -> dict[str, Any]:
    margins = _margins(padding, x.rank - 2)
    return {"stride": stride, "pad_list": margins, "dilation": dilation, "group": groups}


@lowers("convolution")
def _convolution(w: Writer, x: Tensor, kernel: Tensor, bias: Tensor | None, *options: Any) -> str:
    need_library(x, kernel)
    stride, padding, dilation, transposed, output_padding, groups = options
    geometry = _geometry(x, stride, padding, dilation, groups)
    if transposed:
        y = w.op("ConvTranspose", x, kernel, output_padding=output_padding, **geometry)
    else:
        y = w.op("Conv2D", x, kernel, **geometry)
    if bias is None:
        return y
    return w.op("Add", y, w.reshape(bias, bias.shape + (1,) * (x.rank - 2)))


@lowers("convolution_backward")
def _convolution_backward(
    w: Writer, dy: Tensor, x: Tensor, kernel: Tensor, bias_sizes: Any, *options: Any
) -> list[str]:
    need_library(dy, x, kernel)
    stride, padding, dilation, transposed, _, groups, _ = options
    geometry = _geometry(x, stride, padding, dilation, groups)
    if transposed:
        dx = w.op("Conv2D", dy, kernel, **geometry)
    else:
        dx = w.op("Conv2DBackpropInput", dy, kernel, shape=x.shape, **geometry)
    images = (x, dy) if transposed else (dy, x)
    dw = w.op("Conv2DBackpropFilter", *images, shape=kernel.shape, **geometry)
    return [dx, dw, w.op("ReduceSum", dy, axis=[0, *range(2, dy.rank)])]


def _windows(x: Tensor, size: Any, stride: Any, padding: Any, ceil_mode: bool) -> dict[str, Any]:
    need_library(x)
    if x.rank != 4:
        raise Unsupported("without a batch")
    return {
        "kernel_size": _each(size, 2),
        "strides": _each(stride or size, 2),
        "pad_list": _margins(padding, 2),
        "ceil_mode": ceil_mode,
    }


def _mean_windows(x: Tensor, *options: Any) -> dict[str, Any]:
    *windows, count_include_pad, divisor = options
    if divisor is not None:
        raise Unsupported("with divisor_override")
    return _windows(x, *windows) | {"count_include_pad": count_include_pad}


@lowers("max_pool2d_with_indices")
def _max_pool(w: Writer, x: Tensor, *options: Any) -> list[str]:
    size, stride, padding, dilation, ceil_mode = options
    windows = _windows(x, size, stride, padding, ceil_mode)
    return w.unpack(w.op("MaxPoolWithArgmax", x, dilation=_each(dilation, 2), **windows), 2)


@lowers("max_pool2d_with_indices_backward")
def _max_pool_backward(w: Writer, dy: Tensor, x: Tensor, *options: Any) -> str:
    if x.rank != 4:
        raise Unsupported("without a batch")
    return w.op("MaxPoolGradWithArgmax", x, dy, options[-1])


@lowers("avg_pool2d")
def _avg_pool(w: Writer, x: Tensor, *options: Any) -> str:
    return w.op("AvgPool", x, **_mean_windows(x, *options))


@lowers("avg_pool2d_backward")
def _avg_pool_backward(w: Writer, dy: Tensor, x: Tensor, *options: Any) -> str:
    return w.op("AvgPoolGrad", x, dy, dy, **_mean_windows(x, *options))


@lowers("native_layer_norm")
def _layer_norm(
    w: Writer, x: Tensor, shape: list[Any], gamma: Any, beta: Any, epsilon: float
) -> list[str]:
    if 0 in x.shape:
        raise Unsupported("of an empty tensor")
    operands = [x, gamma or 1, beta] if beta else [x, gamma or 1]
    norm = w.op(
        "LayerNormalization",
        *(w.cast(operand, wide(x.dtype)) for operand in operands),
        begin_norm_axis=-len(shape),
        epsilon=float(epsilon),
    )
    return [w.rounded(*pair) for pair in zip(w.unpack(norm, 3), w.results, strict=True)]


@lowers("native_group_norm")
def _group_norm(w: Writer, x: Tensor, gamma: Any, beta: Any, *options: Any) -> list[str]:
    if 0 in x.shape:
        raise Unsupported("of an empty tensor")
    *_, groups, epsilon = options
    dtype = wide(x.dtype)
    affine = (w.broadcast(w.cast(v, dtype), x.shape[1:2]) for v in (gamma or 1, beta or 0))
    norm = w.op("GroupNormalization", w.cast(x, dtype), *affine, groups=[groups], epsilon=epsilon)
    return [w.rounded(*pair) for pair in zip(w.unpack(norm, 3), w.results, strict=True)]
