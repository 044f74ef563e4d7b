"""The measurements, and how they are shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

# More than this per launch would be a noticeable part of the time.
MAX_PAGE_FAULTS = 4


@dataclass
class Measurement:
    """Medians for one case, by candidate."""

    case: str
    launch_seconds: dict[str, float] = field(default_factory=dict)
    page_faults: dict[str, float] = field(default_factory=dict)
    compile_seconds: dict[str, float] = field(default_factory=dict)


def speedup(seconds: dict[str, float]) -> float | None:
    """How many times faster Kiln is than the best of the others."""
    peers = [time for name, time in seconds.items() if name != "kiln"]
    return min(peers) / seconds["kiln"] if peers and "kiln" in seconds else None


def line(label: str, cells: Sequence[str]) -> str:
    return f"{label:30}" + "".join(f"{cell:>13}" for cell in cells)


def print_table(title: str, rows: dict[str, dict[str, float]], scale: float) -> float | None:
    """Prints times by case and candidate, and returns the geometric mean of the speedups."""
    names = list(next(iter(rows.values())))
    if not names:
        return None
    means = {name: geometric_mean(row[name] for row in rows.values()) for name in names}
    ratios = [ratio for row in rows.values() if (ratio := speedup(row))]
    mean_ratio = geometric_mean(ratios) if ratios else None

    def show(label: str, row: dict[str, float], ratio: float | None) -> None:
        cells = [f"{row[name] * scale:,.2f}" for name in names]
        print(line(label, [*cells, f"{ratio:.2f}x"] if ratio else cells))

    print("\n" + line(title, [*names, "speedup"] if ratios else names))
    for case, row in rows.items():
        show(case, row, speedup(row))
    show("geometric mean", means, mean_ratio)
    return mean_ratio


def print_report(measurements: Sequence[Measurement]) -> dict[str, float | None]:
    """Prints the tables, and returns their headline figures."""
    launches = {entry.case: entry.launch_seconds for entry in measurements}
    compiles = {entry.case: entry.compile_seconds for entry in measurements}
    headline = {
        "launch_speedup": print_table("Launch, us", launches, 1e6),
        "compile_speedup": print_table("Cold compile, ms", compiles, 1e3),
    }
    for entry in measurements:
        for name, faults in entry.page_faults.items():
            if faults > MAX_PAGE_FAULTS:
                print(f"Warning: {name} took {faults:.0f} page faults a launch in {entry.case}.")
    return headline
