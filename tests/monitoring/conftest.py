"""Real servers on loopback, and work for them to report."""

import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
KILN = ROOT / "bazel-bin/kiln"


def eventually(probe):
    """The first true result of `probe`."""
    deadline = time.monotonic() + 120
    while not (result := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


class Server:
    def __init__(self, process, folder, environment):
        self.folder = folder
        self.environment = environment
        self.address = process.stdout.readline().split()[-1]
        self.url = process.stdout.readline().split()[-1]

    def kiln(self, *arguments, check=True, **variables):
        environment = self.environment | {"KILN_SERVER": self.address} | variables
        subprocess.run([KILN, *arguments], env=environment, check=check, capture_output=True)

    def graph(self, expression, width=768):
        file = self.folder / f"graph{abs(hash((expression, width)))}.kiln"
        file.write_text(f"graph g(x: float32[64,{width}]) {{ return {expression} }}")
        return file


@pytest.fixture
def start():
    """Starts a program that is killed when the test ends."""
    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, text=True, **options))
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def serve(start, tmp_path_factory):
    def serve(*flags):
        folder = tmp_path_factory.mktemp("server")
        environment = {"HOME": str(folder), "PATH": os.environ["PATH"]}
        addresses = ["--listen=127.0.0.1:0", "--http=127.0.0.1:0"]
        command = [KILN, "serve", *addresses, "--workers=2", *flags]
        process = start(*command, env=environment, stdout=subprocess.PIPE)
        return Server(process, folder, environment)

    return serve
