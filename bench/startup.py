"""Times `kiln serve` from its start until /readyz and a first hit, on a full cache.

Usage: python3 bench/startup.py KILN [GIB]
"""

import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

GRAPH = Path(__file__).parents[1] / "examples/attention_scores.kiln"
ENTRY_BYTES = 8000
ROUNDS = 5


def fill(database: Path, size: int) -> int:
    """Adds entries that nobody asks for, all older than the real ones, and returns the count."""
    with closing(sqlite3.connect(database, isolation_level=None)) as cache:
        cache.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000"
        )
        while database.stat().st_size < size:
            cache.execute(
                "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2000) "
                "INSERT INTO entries (key, used, sealed) "
                "SELECT randomblob(32), i, zeroblob(?) FROM n",
                [ENTRY_BYTES],
            )
        cache.execute("PRAGMA journal_mode = WAL")
        return int(cache.execute("SELECT count(*) FROM entries").fetchone()[0])


def drop_from_memory(file: Path) -> None:
    with file.open("rb") as opened:
        os.fsync(opened)
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def ready_server(kiln: str, *options: str) -> Iterator[str]:
    command = [kiln, "serve", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            lines = sorted(server.stdout.readline() for _ in range(2))
            address, page = (line.split()[-1] for line in lines)
            urllib.request.urlopen(page.rstrip("/") + "/readyz").close()
            yield address
        finally:
            server.terminate()


def main(kiln: str, gib: str = "10") -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KILN_CACHE_DIR"] = os.environ["XDG_CONFIG_HOME"] = folder
        request = [kiln, "compile", "--json", str(GRAPH)]
        subprocess.check_output(request)
        database = next(Path(folder).glob("*/cache.db"))
        print(f"{fill(database, int(gib) << 30)} entries in {gib} GiB, none of it in memory")
        ready, served = [], []
        for _ in range(ROUNDS):
            drop_from_memory(database)
            start = time.perf_counter()
            with ready_server(kiln, f"--cache-size={gib}GiB", "--log-requests=none") as address:
                ready.append(time.perf_counter() - start)
                if b'"hit"' not in subprocess.check_output([*request, f"--server={address}"]):
                    raise SystemExit("the cached kernel was lost")
                served.append(time.perf_counter() - start)
    for name, times in (("ready", ready), ("first hit", served)):
        median, worst = statistics.median(times) * 1e3, max(times) * 1e3
        print(f"{name}: median {median:.0f} ms, worst {worst:.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
