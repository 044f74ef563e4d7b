"""Draws each case's speedups as bars on a log scale: wins to the right of 1, losses to the left."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from statistics import geometric_mean

from bench.compare.results import Measurement, Results, speedup

WIDTH, LABELS_END, TOP, ROW = 1030, 400, 72, 16
WIN, LOSS, INK, GRID = "#2b6cb0", "#d9480f", "#1f2328", "#d8dee4"


def text(x: float, y: float, words: str, anchor: str = "start", bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{weight}>{escape(words)}</text>'


@dataclass
class Panel:
    title: str
    ratio: Callable[[Measurement], float | None]
    left: int
    width: int
    # The powers of two that the axis spans.
    octaves: range = range(0)

    def ratios(self, cases: Sequence[Measurement]) -> list[float]:
        return [ratio for case in cases if (ratio := self.ratio(case))]

    def fit(self, cases: Sequence[Measurement]) -> None:
        logs = [math.log2(ratio) for ratio in (0.5, 2, *self.ratios(cases))]
        self.octaves = range(math.floor(min(logs)), math.ceil(max(logs)) + 1)

    def x(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.octaves[0]) / (len(self.octaves) - 1)
        return self.left + share * self.width

    def axis(self, bottom: int) -> Iterator[str]:
        yield text(self.left, TOP - 32, self.title, bold=True)
        for octave in self.octaves:
            x, colour = self.x(2**octave), GRID if octave else INK
            yield f'<path d="M{x:.0f} {TOP - 8}V{bottom}" stroke="{colour}"/>'
            yield text(x, TOP - 13, f"{2**octave:g}x", "middle")

    def bar(self, y: int, ratio: float, bold: bool) -> Iterator[str]:
        begin, end = sorted((self.x(1), self.x(ratio)))
        box = f'x="{begin:.1f}" y="{y - 10}" width="{max(end - begin, 1):.1f}" height="11"'
        yield f'<rect {box} fill="{WIN if ratio >= 1 else LOSS}"/>'
        yield text(end + 4, y, f"{ratio:.{2 if ratio < 10 else 1}f}", bold=bold)


def to_svg(results: Results) -> str:
    panels = (
        Panel("Launch: best peer's time / Kiln's", lambda x: speedup(x.launch_seconds), 420, 290),
        Panel("Cold compile: XLA's / Kiln's", lambda x: speedup(x.compile_seconds), 770, 220),
    )
    for panel in panels:
        panel.fit(results.cases)

    rows: list[str] = []
    y = TOP - ROW // 2

    def add_row(label: str, cases: Sequence[Measurement], bold: bool = False) -> None:
        nonlocal y
        y += ROW
        rows.append(text(LABELS_END, y, label, "end", bold))
        for panel in panels:
            if ratios := panel.ratios(cases):
                rows.extend(panel.bar(y, geometric_mean(ratios), bold))

    for title, cases in results.groups().items():
        if not cases:
            continue
        add_row(f"{title}: geometric mean of {len(cases)}", cases, bold=True)
        for case in sorted(cases, key=lambda x: -(panels[0].ratio(x) or 0)):
            add_row(case.case, [case])
        y += ROW

    legend = f"Blue: Kiln is faster. Orange: Kiln is slower. On {results.machine}."
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + 8}" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(12, 18, f"Kiln against XLA, Inductor and ONNX Runtime. {legend}"),
        *(line for panel in panels for line in panel.axis(y)),
        *rows,
        "</svg>",
    ]
    return "\n".join(lines) + "\n"
