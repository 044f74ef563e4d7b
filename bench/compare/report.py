"""Plain tables of times, for the benchmarks of whole models."""

from collections.abc import Sequence
from statistics import geometric_mean

from bench.compare.results import speedup


def line(label: str, cells: Sequence[str]) -> str:
    return f"{label:30}" + "".join(f"{cell:>13}" for cell in cells)


def print_table(title: str, rows: dict[str, dict[str, float]], scale: float) -> float | None:
    """Prints times by case and candidate, and returns the geometric mean of the speedups."""
    names = list(next(iter(rows.values())))
    if not names:
        return None
    means = {name: geometric_mean(row[name] for row in rows.values()) for name in names}
    peers = [name for name in names if name != "kiln"]
    ratios = [ratio for row in rows.values() if (ratio := speedup(row, *peers))]
    mean_ratio = geometric_mean(ratios) if ratios else None

    def show(label: str, row: dict[str, float], ratio: float | None) -> None:
        cells = [f"{row[name] * scale:,.2f}" for name in names]
        print(line(label, [*cells, f"{ratio:.2f}x"] if ratio else cells))

    print("\n" + line(title, [*names, "speedup"] if ratios else names))
    for case, row in rows.items():
        show(case, row, speedup(row, *peers))
    show("geometric mean", means, mean_ratio)
    return mean_ratio
