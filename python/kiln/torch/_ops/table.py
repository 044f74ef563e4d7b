"""A rule takes a Writer and the op's arguments, all of them, in the order of its schema.

It returns an expression for the result, or a list for several, or raises Unsupported. Kiln checks
each against the type that torch expects.
"""

from collections.abc import Callable
from typing import Any, TypeVar

Rule = TypeVar("Rule", bound=Callable[..., Any])

RULES: dict[str, Callable[..., Any]] = {}
# The ops whose results share the memory of their first operand.
VIEWS: set[str] = set()


def lowers(ops: str, view: bool = False) -> Callable[[Rule], Rule]:
    """`ops` are overloads with spaces between, such as "exp add.Tensor prims.fma"."""

    def register(rule: Rule) -> Rule:
        for op in ops.split():
            name = op if op.startswith("prims.") else f"aten.{op}"
            name += ".default" if name.count(".") == 1 else ""
            RULES[name] = rule
            if view:
                VIEWS.add(name)
        return rule

    return register
