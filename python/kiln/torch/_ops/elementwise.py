"""Arithmetic, comparisons and activations. Half types round after each op, as in eager mode."""

import math
from functools import partial
from typing import Any

import torch

from kiln.torch._ops.table import lowers
from kiln.torch._sizes import Unsupported
from kiln.torch._writer import Scalar, Tensor, Writer, wide

_SAME_NAME = "Abs Neg Sqrt Rsqrt Exp Expm1 Log Log1p Tanh Sigmoid Erf Erfc Sin Cos Tan Asin Acos"
_SAME_NAME += " Atan Sinh Cosh Asinh Acosh Atanh Reciprocal Relu"

# Over operands of the result's type.
_FORMULAS = {name.lower(): name + "({0})" for name in _SAME_NAME.split()} | {
    "mul.Tensor mul.Scalar": "Mul({0}, {1})",
    "div.Tensor div.Scalar true_divide.Tensor": "Div({0}, {1})",
    "maximum": "Maximum({0}, {1})",
    "minimum": "Minimum({0}, {1})",
    "atan2": "Atan2({0}, {1})",
    "pow.Tensor_Tensor pow.Scalar": "Pow({0}, {1})",
    "exp2": "Pow(2, {0})",
    "log2": f"Div(Log({{0}}), {math.log(2)})",
    "log10": f"Div(Log({{0}}), {math.log(10)})",
    "prims.fma": "Add(Mul({0}, {1}), {2})",
    "sign": "Select(IsNan({0}), 0, Sign({0}))",
    "hardtanh": "Minimum(Maximum({0}, {1}), {2})",
    "leaky_relu": "LeakyReLU({0}, {1})",
    "elu": "Mul({2}, Select(Greater({0}, 0), {0}, Mul({1}, Expm1(Mul({0}, {3})))))",
    "bitwise_and.Tensor bitwise_and.Scalar": "BitwiseAnd({0}, {1})",
    "bitwise_or.Tensor bitwise_or.Scalar": "BitwiseOr({0}, {1})",
    "bitwise_xor.Tensor bitwise_xor.Scalar": "BitwiseXor({0}, {1})",
    "bitwise_not": "BitwiseNot({0})",
    "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar": "LeftShift({0}, {1})",
    "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar": "RightShift({0}, {1})",
    "__lshift__.Tensor __lshift__.Scalar": "LeftShift({0}, {1})",
    "__rshift__.Tensor __rshift__.Scalar": "RightShift({0}, {1})",
    "logical_and": "LogicalAnd({0}, {1})",
    "logical_or": "LogicalOr({0}, {1})",
    "logical_xor": "NotEqual({0}, {1})",
    "logical_not": "LogicalNot({0})",
}
_COMPARISONS = {
    "eq": "Equal",
    "ne": "NotEqual",
    "lt": "Less",
    "le": "LessEqual",
    "gt": "Greater",
    "ge": "GreaterEqual",
}
# The powers that torch computes without pow.
_POWERS = {
    2: "Mul({0}, {0})",
    3: "Mul(Mul({0}, {0}), {0})",
    0.5: "Sqrt({0})",
    -0.5: "Rsqrt({0})",
    -1: "Reciprocal({0})",
    -2: "Reciprocal(Mul({0}, {0}))",
}


def _formula(formula: str, w: Writer, *operands: Any) -> str:
    dtype = w.out.dtype
    if dtype == torch.bool:
        formula = formula.replace("Mul(", "LogicalAnd(").replace("Add(", "LogicalOr(")
    return w.rounded(formula.format(*(w.cast(x, wide(dtype)) for x in operands)))


def _stand_in(x: Any) -> Any:
    """Something that promotes as `x` does."""
    if isinstance(x, Tensor):
        return torch.empty([1] * min(x.rank, 1), dtype=x.dtype, device="meta")
    if isinstance(x, Scalar):
        return {torch.int64: 1, torch.float64: 1.0, torch.bool: True}[x.dtype]
    return x


def _compare(op: str, w: Writer, a: Any, b: Any) -> str:
    dtype = torch.result_type(_stand_in(a), _stand_in(b))
    return w.op(op, w.cast(a, dtype), w.cast(b, dtype))


def _round(op: str, w: Writer, x: Tensor) -> str:
    return w.op(op if x.dtype.is_floating_point else "Identity", x)


def _add(op: str, w: Writer, a: Any, b: Any, alpha: Any) -> str:
    return _formula(op + ("({0}, {1})" if alpha == 1 else "({0}, Mul({1}, {2}))"), w, a, b, alpha)


def _divide(op: str, w: Writer, a: Any, b: Any) -> str:
    dtype = w.out.dtype
    if not dtype.is_floating_point and not (isinstance(b, int) and b != 0):
        # Torch refuses a zero, where Kiln gives 0. So a zero makes an index out of range.
        divisor = w.cast(b, dtype)
        is_zero = w.op("Cast", w.op("Equal", divisor, 0), dst_type=torch.int64)
        check = w.op("Gather", w.reshape(w.cast(0, dtype), [1]), is_zero)
        b = Tensor(w.op("Add", divisor, check), dtype, ())
    return _formula(op + "({0}, {1})", w, a, b)


for _ops, _text in _FORMULAS.items():
    lowers(_ops)(partial(_formula, _text))
for _name, _op in _COMPARISONS.items():
    lowers(f"{_name}.Tensor {_name}.Scalar")(partial(_compare, _op))
for _op in ("Floor", "Ceil", "Round", "Trunc"):
    lowers(_op.lower())(partial(_round, _op))
lowers("add.Tensor add.Scalar")(partial(_add, "Add"))
lowers("sub.Tensor sub.Scalar")(partial(_add, "Sub"))
lowers("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor")(partial(_divide, "FloorMod"))
lowers("fmod.Tensor fmod.Scalar")(partial(_divide, "Mod"))
lowers("floor_divide floor_divide.Scalar")(partial(_divide, "FloorDiv"))
lowers("isnan")(lambda w, x: w.op("IsNan", x))
lowers("isinf")(lambda w, x: w.op("IsInf", x))


@lowers("div.Tensor_mode div.Scalar_mode")
def _div(w: Writer, a: Any, b: Any, mode: str | None) -> str:
    quotient = _divide("FloorDiv" if mode == "floor" else "Div", w, a, b)
    return (
        w.op("Trunc", quotient) if mode == "trunc" and w.out.dtype.is_floating_point else quotient
    )


@lowers("pow.Tensor_Scalar")
def _power(w: Writer, x: Tensor, exponent: Any) -> str:
    if not w.out.dtype.is_floating_point and (isinstance(exponent, Scalar) or exponent < 0):
        raise Unsupported("a power of integers may be negative")
    return _formula(_POWERS.get(exponent, "Pow({0}, {1})"), w, x, exponent)


@lowers("clamp clamp.Tensor")
def _clamp(w: Writer, x: Tensor, low: Any, high: Any) -> str:
    result = w.cast(x, w.out.dtype)
    for op, bound in (("Maximum", low), ("Minimum", high)):
        if bound is not None:
            result = w.op(op, result, w.cast(bound, w.out.dtype))
    return result


@lowers("where.self")
def _where(w: Writer, condition: Tensor, a: Tensor, b: Tensor) -> str:
    dtype = w.out.dtype
    return w.op("Select", w.cast(condition, torch.bool), w.cast(a, dtype), w.cast(b, dtype))


@lowers("gelu")
def _gelu(w: Writer, x: Tensor, approximate: str) -> str:
    return w.op("GeLU" if approximate == "tanh" else "ExactGeLU", x)


@lowers("gelu_backward")
def _gelu_backward(w: Writer, dy: Tensor, x: Tensor, approximate: str) -> str:
    return _formula(
        ("GeLUGrad" if approximate == "tanh" else "ExactGeLUGrad") + "({0}, {1})", w, dy, x
    )
