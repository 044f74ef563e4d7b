"""Torch's symbolic sizes, spelled so that both Kiln and Python can read them."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import sympy
import torch

# An int, or a SymPy expression.
Size = Any


class Unsupported(Exception):
    """A node must run in torch. The message is the reason that the report gives."""


def size_of(value: Any) -> Size:
    if isinstance(value, torch.SymInt):
        value = value.node.expr
    return int(value) if isinstance(value, sympy.Integer) else value


def sizes_of(values: Iterable[Any]) -> tuple[Size, ...]:
    return tuple(map(size_of, values))


def symbols_in(sizes: Iterable[Size]) -> set[str]:
    return {s.name for size in sizes if not isinstance(size, int) for s in size.free_symbols}


@functools.lru_cache(maxsize=4096, typed=True)
def spell(size: Size) -> str:
    if isinstance(size, int | sympy.Integer | sympy.Symbol):
        return str(size)
    if not isinstance(size, sympy.Expr):
        raise Unsupported("a size is not an integer")
    kind, terms = type(size).__name__, [f"({spell(term)})" for term in size.args]
    if kind in ("Add", "Mul", "FloorDiv", "CleanDiv"):
        return {"Add": "+", "Mul": "*"}.get(kind, "//").join(terms)
    if kind in ("Mod", "PythonMod"):
        return "{0}-{0}//{1}*{1}".format(*terms)
    if kind in ("Max", "Min"):
        return functools.reduce(lambda a, b: f"{kind.lower()}({a},{b})", terms)
    if kind in ("Pow", "PowByNatural") and size.args[1] in range(1, 9):
        return "*".join([terms[0]] * int(size.args[1]))
    raise Unsupported(f"a size holds {kind}")


@functools.lru_cache(maxsize=4096)
def _code(size: Size) -> Any:
    return compile(spell(size), "<size>", "eval")


def evaluate(size: Size, symbols: Mapping[str, int]) -> int:
    return size if isinstance(size, int) else int(eval(_code(size), {}, symbols))
