"""Writes a trace as Kiln's IR text."""

from functools import partial

from bench.compare.tracing import Dialect, Trace

SAME_OPERANDS = (
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Maximum",
    "Equal",
    "Greater",
    "Select",
    "Sqrt",
    "Rsqrt",
    "Exp",
    "Log",
    "Log1p",
    "Abs",
    "Tanh",
    "Erf",
    "Sigmoid",
)


def to_text(trace: Trace) -> str:
    lines: list[str] = []

    def sizes(*shape: int) -> str:
        return f"[{', '.join(trace.symbols.get(size, str(size)) for size in shape)}]"

    def node(op: str, *operands: object) -> str:
        lines.append(f"t{len(lines)} = {op}({', '.join(map(str, operands))})")
        return f"t{len(lines) - 1}"

    def reduce(op: str, x: str, axis: int) -> str:
        return node(op, x, f"axis=[{axis + 2}]", "keep_dims=true")

    dialect: Dialect = {
        **{op.lower(): partial(node, op) for op in SAME_OPERANDS},
        **{op.lower(): partial(reduce, f"Reduce{op}") for op in ("Sum", "Mean", "Max")},
        "square": lambda x: node("Mul", x, x),
        "iota": lambda n: node("Cast", node("Iota", f"shape={sizes(n)}"), "dst_type=int32"),
        "cast": lambda x, dtype: node("Cast", x, f"dst_type={dtype}"),
        "transpose": lambda x: node("Transpose", x, "perm=[1, 0]"),
    }
    names = [f"x{i}" for i in range(len(trace.inputs))]
    results = trace.replay(dialect, names)
    if trace.in_place:
        lines += [f"update x{i} = {result}" for i, result in enumerate(results)]
    else:
        lines.append(f"return {', '.join(results)}")
    inputs = (f"x{i}: {x.dtype}{sizes(*x.value.shape)}" for i, x in enumerate(trace.inputs))
    return f"graph workload({', '.join(inputs)}) {{\n" + "".join(f"  {x}\n" for x in lines) + "}\n"
