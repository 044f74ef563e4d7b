"""Fixtures for every test of the package."""

import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest

import kiln


@pytest.fixture(scope="session")
def client():
    with kiln.Client() as embedded:
        yield embedded


@pytest.fixture
def server(tmp_path):
    """Starts `kiln serve` with the given options, on an empty cache."""
    processes = []

    def start(*options):
        command = ["kiln", "serve", "--listen=127.0.0.1:0", f"--cache-dir={tmp_path}/server"]
        process = subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True)
        processes.append(process)
        line = next(line for line in process.stdout if "listening on" in line)
        return SimpleNamespace(address=line.split("listening on")[1].split()[0], process=process)

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def python():
    """Runs a script in a new interpreter, which must end quietly. Returns what it printed."""

    def run(script):
        command = [sys.executable, "-Wignore::DeprecationWarning", "-c", textwrap.dedent(script)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=240)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run
