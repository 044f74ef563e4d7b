"""Signals, forks, threads and exits, each in an interpreter of its own."""

import pytest
from graphs import SCALE

START = f"""
import os, signal, sys, threading, time
import numpy as np
import kiln
SCALE = {SCALE!r}
x = np.ones((1000, 1000), np.float32)
"""

FORK = """
def in_child(work):
    child = os.fork()
    if child == 0:
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.parametrize(
    "call",
    [
        "client.compile(SCALE)",
        "client.stats()",
        "kiln.Client(address, connect_timeout=200).compile(SCALE)",
        "program.load(remote=True)",
        "remote.run({'x': x})",
        "remote.run({'x': x[:1]})",
    ],
)
def test_ctrl_c_ends_a_call_to_a_frozen_server(server, python, call):
    running = server()
    python(f"""{START}
signal.signal(signal.SIGINT, signal.default_int_handler)
address = {running.address!r}
client = kiln.Client(address)
program = client.compile(SCALE)
remote = program.load(remote=True)
remote.run({{"x": x}})
os.kill({running.process.pid}, signal.SIGSTOP)
os.system("until grep -q 'State:.T' /proc/{running.process.pid}/status; do sleep 0.01; done")
try:
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    {call}
    sys.exit("it was not interrupted")
except KeyboardInterrupt as interrupt:
    # Had the call waited until it gave the server up, its error would be the context.
    assert interrupt.__context__ is None
os.kill({running.process.pid}, signal.SIGCONT)
assert client.compile(SCALE).load(remote=True).run({{"x": x}})["y"][0, 0] == 2
""")


def test_a_run_releases_the_gil(python):
    python(f"""{START}
loaded = kiln.Client().compile(SCALE).load()
loaded.run({{"x": x}})
sys.setswitchinterval(1000)
go, ran = threading.Event(), []
threading.Thread(target=lambda: ran.append(go.wait())).start()
go.set()
deadline = time.monotonic() + 100
y, z = np.empty_like(x), np.empty_like(x)
while not ran:
    assert time.monotonic() < deadline
    loaded.run({{"x": x}}, out={{"y": y, "z": z}})
""")


def test_kernels_use_as_many_threads_as_asked(python, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    python(f"""{START}
program = kiln.Client().compile(SCALE)
def threads():
    names = [open(f"/proc/self/task/{{id}}/comm").read() for id in os.listdir("/proc/self/task")]
    return names.count(open("/proc/self/comm").read())
before = threads()
for count in 1, 3, None:
    program.load(threads=count).run({{"x": x}})
    assert threads() - before == (count or 4) - 1
""")


@pytest.mark.parametrize("embedded", [True, False])
def test_a_forked_child_compiles_and_runs_and_leaves_its_parent_alone(server, python, embedded):
    python(f"""{START}{FORK}
client = kiln.Client({None if embedded else server().address!r})
program = client.compile(SCALE)
local, remote = program.load(threads=2), program.load(remote=True)
def use(*loaded):
    for one in *loaded, client.compile(SCALE).load(remote=True):
        assert (one.run({{"x": x}})["y"] == 2).all()
def child():
    use(local)
    in_child(lambda: use(local))
    try:
        remote.run({{"x": x}})
        sys.exit("it used its parent's session")
    except kiln.Error as error:
        assert "forked" in str(error)
for _ in range(2):
    use(local, remote)
    in_child(child)
use(local, remote)
""")


def test_forks_and_exits_while_daemon_threads_run(python):
    python(f"""{START}{FORK}
client = kiln.Client()
program = client.compile("graph g(x: float32[n,n]) {{ return Exp(MatMul(x, x)) as y }}")
local, remote = program.load(), program.load(remote=True)
feeds = {{"x": np.zeros((100, 100), np.float32)}}
def forever(work):
    while True:
        work()
for work in lambda: local.run(feeds), lambda: remote.run(feeds), lambda: client.compile(SCALE):
    threading.Thread(target=forever, args=[work], daemon=True).start()
for _ in range(5):
    in_child(lambda: local.run(feeds)["y"].all() or sys.exit("a wrong result"))
""")
