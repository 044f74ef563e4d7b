"""Which ops torch takes apart before Kiln sees them."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

from kiln.torch._ops import RULES

aten = torch.ops.aten

_BEYOND_CORE = """
    _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training
    _batch_norm_with_update _batch_norm_with_update_functional _batch_norm_no_update
    batch_norm_backward native_batch_norm linalg_vector_norm
"""
# Each is the op of the same name on every tensor of its lists.
_FOREACH = "abs add addcdiv addcmul clamp_max clamp_min div lerp maximum minimum mul neg pow"
_FOREACH += " reciprocal rsqrt sign sqrt sub"


def _for_each(name: str, *arguments: Any, **options: Any) -> Any:
    count = max(len(x) for x in arguments if isinstance(x, list | tuple))
    columns = [x if isinstance(x, list | tuple) else [x] * count for x in arguments]
    rows = zip(*columns, strict=True)
    if name.startswith("addc") and len(arguments) == 4:
        if isinstance(arguments[3], torch.Tensor):
            return NotImplemented
        return [getattr(torch, name)(a, b, c, value=value) for a, b, c, value in rows]
    op = getattr(torch, {"maximum": "clamp_min", "minimum": "clamp_max"}.get(name, name))
    return [op(*row, **options) for row in rows]


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(core_aten_decompositions().items())
    table |= get_decompositions([getattr(aten, name) for name in _BEYOND_CORE.split()])
    for name in _FOREACH.split():
        packet = getattr(aten, f"_foreach_{name}")
        for op in (getattr(packet, overload) for overload in packet.overloads()):
            if not op._schema.is_mutable:
                table[op] = functools.partial(_for_each, name)
    # What has a rule stays whole. For attention it must: torch would take only the forward apart,
    # in a way that leaves its backward with wrong operands.
    return {op: rule for op, rule in table.items() if str(op) not in RULES}
