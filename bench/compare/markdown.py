"""Prints the Markdown tables of a run, and draws its chart."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean, median

from bench.compare.chart import to_svg
from bench.compare.results import PEERS, CorpusKernel, Measurement, Results, speedup

# More than this per launch would be a noticeable part of the time.
MAX_PAGE_FAULTS = 4
WORST_KERNELS = 10

type Column = Callable[[Measurement], float | None]


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    lines.insert(1, "|---|" + "--:|" * (len(header) - 1))
    return f"### {title}\n\n" + "\n".join(lines)


def launch_time(name: str) -> Column:
    return lambda x: x.launch_seconds[name] * 1e6 if name in x.launch_seconds else None


def compile_time(name: str) -> Column:
    return lambda x: x.compile_seconds[name] * 1e3 if name in x.compile_seconds else None


TIMES: dict[str, Column] = {
    "Kiln, µs": launch_time("kiln"),
    **{title: launch_time(name) for name, title in PEERS.items()},
}
RATIOS: dict[str, Column] = {
    "best peer / Kiln": lambda x: speedup(x.launch_seconds),
    "copy / Kiln": lambda x: speedup(x.launch_seconds, "copy"),
    "static / symbolic": lambda x: speedup(x.launch_seconds, "static"),
}
COMPILE_TIMES = {"Kiln's compile, ms": compile_time("kiln"), "XLA's": compile_time("xla")}
COMPILE_RATIO: dict[str, Column] = {"XLA / Kiln": lambda x: speedup(x.compile_seconds)}


def values(column: Column, cases: Sequence[Measurement]) -> list[float]:
    return [value for case in cases if (value := column(case))]


def case_table(title: str, cases: Sequence[Measurement]) -> str:
    every = TIMES | RATIOS | COMPILE_TIMES | COMPILE_RATIO
    columns = {name: column for name, column in every.items() if values(column, cases)}
    rows = [[f"`{x.case}`", *(figure(column(x)) for column in columns.values())] for x in cases]
    means = (geometric_mean(values(column, cases)) for column in columns.values())
    return table(title, ["case", *columns], [*rows, ["**geometric mean**", *map(figure, means)]])


def summary_table(results: Results) -> str:
    groups = {**results.groups(), "All": results.cases}

    def cell(ratios: list[float]) -> str:
        return f"{figure(geometric_mean(ratios))} ({figure(min(ratios))})" if ratios else ""

    rows = (
        [name, *(cell(values(column, cases)) for cases in groups.values())]
        for name, column in (RATIOS | COMPILE_RATIO).items()
    )
    return table("Geometric means, and the worst case", ["ratio of times", *groups], rows)


def corpus_tables(kernels: Sequence[CorpusKernel]) -> Iterator[str]:
    kinds: dict[str, list[float]] = {}
    for kernel in kernels:
        kinds.setdefault(kernel.kind, []).append(kernel.distance)
    kinds = dict(sorted(kinds.items(), key=lambda item: -geometric_mean(item[1])))
    kinds["**all**"] = [kernel.distance for kernel in kernels]
    yield table(
        "Real kernels on one thread: time over that of a copy of the same bytes",
        ["kind", "kernels", "geometric mean", "median", "worst"],
        (
            [kind, str(len(own)), *(figure(f(own)) for f in (geometric_mean, median, max))]
            for kind, own in kinds.items()
        ),
    )
    yield table(
        "The real kernels furthest from the limit",
        ["kernel", "kind", "KiB", "µs", "over a copy"],
        (
            [
                f"`{Path(x.file).stem[:60]}`",
                x.kind,
                *map(figure, (x.bytes_moved / 1024, x.seconds * 1e6, x.distance)),
            ]
            for x in kernels[:WORST_KERNELS]
        ),
    )


def sections(results: Results) -> Iterator[str]:
    yield "; ".join([results.machine, *dict.fromkeys(results.versions.values())]) + "."
    if results.cases:
        yield summary_table(results)
    yield from (case_table(title, cases) for title, cases in results.groups().items() if cases)
    if results.corpus:
        yield from corpus_tables(results.corpus)
    if results.rpc:
        fields = ("median_us", "p99_us", "vs_empty_rpc")
        rows = ([name, *(figure(x[key]) for key in fields)] for name, x in results.rpc.items())
        yield table("Requests", ["request", "median, µs", "p99", "over an empty RPC"], rows)
    for entry in results.cases:
        for name, faults in entry.page_faults.items():
            if faults > MAX_PAGE_FAULTS:
                yield f"Warning: {name} took {faults:.0f} page faults a launch in `{entry.case}`."


def to_markdown(results: Results) -> str:
    return "\n\n".join(sections(results))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/report", description=__doc__)
    parser.add_argument("results", type=Path, help="what `bench/run --json` wrote")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="where to write the SVG")
    options = parser.parse_args()
    results = Results.read(options.results)
    print(to_markdown(results))
    if options.chart:
        options.chart.write_text(to_svg(results))


if __name__ == "__main__":
    main()
