"""Times whole ONNX models on Kiln and on ONNX Runtime, from Python."""

import argparse
import json
import os
import socket
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, PIPE, Popen

import numpy as np

from bench.compare.report import line, print_table
from bench.models.catalogue import MODELS, Feeds
from bench.turns import Candidate

RUNTIMES = ("kiln", "onnxruntime")
ROUND_SECONDS = 0.1


@contextmanager
def empty_server() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as cache:
        command = ["kiln", "serve", "--listen=127.0.0.1:0", f"--cache-dir={cache}"]
        with Popen(command, text=True, stdout=PIPE, stderr=DEVNULL) as server:
            try:
                assert server.stdout is not None
                yield server.stdout.readline().split()[-1]
            finally:
                server.terminate()


def process(runtime: str) -> closing[Candidate]:
    return closing(Candidate("bench.models.worker", runtime))


def start_once(runtime: str, path: str, server: str, feeds: Feeds) -> dict[str, float]:
    with process(runtime) as candidate:
        return dict(candidate.call("start", path, server, feeds))


def relay(source: socket.socket, sink: socket.socket) -> int:
    total = 0
    with suppress(OSError):
        while data := source.recv(1 << 20):
            sink.sendall(data)
            total += len(data)
        sink.shutdown(socket.SHUT_WR)
    return total


def bytes_sent(path: str, feeds: Feeds) -> int:
    """By a cold start, counted on its way to the server."""
    with (
        empty_server() as server,
        socket.create_server(("127.0.0.1", 0)) as door,
        ThreadPoolExecutor() as pool,
    ):
        started = pool.submit(start_once, "kiln", path, f"127.0.0.1:{door.getsockname()[1]}", feeds)
        host, port = server.split(":")
        with door.accept()[0] as client, socket.create_connection((host, int(port))) as upstream:
            pool.submit(relay, upstream, client)
            total = relay(client, upstream)
        started.result()
        return total


def time_starts(path: str, feeds: Feeds, rounds: int) -> dict[str, dict[str, float]]:
    """Each in a new process, with the file in the page cache."""
    starts: dict[str, list[dict[str, float]]] = {}
    for _ in range(rounds):
        with empty_server() as server:
            for label in ("kiln cold", "kiln warm", "onnxruntime"):
                start = start_once(label.split()[0], path, server, feeds)
                starts.setdefault(label, []).append(start)
    return {
        label: {figure: median(start[figure] for start in own) for figure in own[0]}
        for label, own in starts.items()
    }


def time_runs(name: str, path: str, rounds: int) -> dict[str, dict[str, float]]:
    model, times = MODELS[name], {}
    with empty_server() as server, ExitStack() as stack:
        candidates = [stack.enter_context(process(runtime)) for runtime in RUNTIMES]
        for candidate in candidates:
            candidate.call("start", path, server, model.feeds(*model.sizes[0]))
        for size in model.sizes:
            feeds = model.feeds(*size)
            ours, theirs = (candidate.call("first_output", feeds) for candidate in candidates)
            np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())
            turns = [
                [candidate.call("time_runs", feeds, ROUND_SECONDS) for candidate in candidates]
                for _ in range(rounds)
            ]
            medians = map(median, zip(*turns, strict=True))
            times[f"{name} {'x'.join(map(str, size))}"] = dict(zip(RUNTIMES, medians, strict=True))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/models/run", description=__doc__)
    add = parser.add_argument
    add("--model", nargs="+", choices=MODELS, default=list(MODELS))
    add("--skip", nargs="+", choices=("start", "run"), default=[], help="parts to leave out")
    add("--threads", type=int, help="cores for both runtimes (default: all)")
    add("--rounds", type=int, default=7, help="turns that each runtime gets at each case")
    add("--json", type=Path, metavar="FILE", help="also write the measurements there")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])

    runs: dict[str, dict[str, float]] = {}
    starts, sent = {}, {}
    for name in options.model:
        model = MODELS[name]
        path, feeds = model.fetch(), model.feeds(*model.sizes[0])
        if "run" not in options.skip:
            runs |= time_runs(name, path, options.rounds)
        if "start" not in options.skip:
            starts[name] = time_starts(path, feeds, options.rounds)
            sent[name] = bytes_sent(path, feeds)
            title = f"{name}, {os.path.getsize(path) / 2**20:.0f} MiB"
            print("\n" + line(title, ["ready, ms", "held, MiB", "peak, MiB"]))
            for label, figures in starts[name].items():
                print(line(label, [f"{figure:.0f}" for figure in figures.values()]))
            print(f"A cold start sent {sent[name]:,} bytes to the server.")
    speedup = print_table("Run, ms", runs, 1e3) if runs else None
    if options.json:
        report = {"speedup": speedup, "run_seconds": runs, "starts": starts, "bytes_sent": sent}
        options.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
