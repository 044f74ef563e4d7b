"""Connecting and compiling."""

import json
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import numpy as np
import pytest
from graphs import SCALE, STEP

import kiln

ONE = {"x": np.ones((1, 1), np.float32)}


def test_describes_a_program(client):
    program = client.compile(STEP)
    assert [(i.name, i.dtype, i.shape, i.updated) for i in program.inputs] == [
        ("w", np.float32, ("n", "m"), True),
        ("gradient", np.float32, ("n", "m"), False),
        ("rate", np.float32, (), False),
    ]
    assert repr(program.outputs) == "[<kiln.TensorSpec before: float32[]>]"
    assert repr(program).startswith("<kiln.Program step(w: float32[n,m], gradient: ")
    assert program.kernels
    for kernel in program.kernels:
        assert len(kernel.key) == 64
        assert json.loads(kernel.info)["op_desc"]


def test_every_output_gets_a_name_of_its_own(client):
    program = client.compile("graph g(x: int32) { y = Neg(x)\n return y, y, Abs(x) }")
    outputs = program.load().run({"x": -2})
    assert list(outputs) == [spec.name for spec in program.outputs]
    assert list(outputs.values()) == [2, 2, 2]


def test_compiles_paths_and_texts(client, tmp_path):
    file = tmp_path / "a {b} é.kiln"
    file.write_text(SCALE)
    program = client.compile(SCALE)
    for model in file, str(file), f"\ufeff# A comment.\r\n{SCALE}\r\n":
        assert client.compile(model).key == program.key
    static = client.compile("graph g(x: float32[4]) { return Exp(Neg(x)) }")
    assert client.compile(static.kernels[0].info).inputs[0].shape == (4,)


def test_errors_name_the_file_and_the_cause(client, tmp_path):
    file = tmp_path / "bad.kiln"
    file.write_text("graph g(x: float32[2]) {\n  y = Exq(x)\n  return y\n}")
    for model, message in [
        (file, r"bad\.kiln:2:.*Exq"),
        (file.read_text(), "2:.*Exq"),
        ("missing_{i}.onnx", r"missing_\{i\}\.onnx: .*No such file"),
        ("a\0b", "not a path"),
        (3, "a model is a path.*not int"),
    ]:
        with pytest.raises(kiln.Error, match=message):
            client.compile(model)
    with pytest.raises(kiln.Error, match="gpu") as caught:
        client.compile(SCALE, target="gpu")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.code) == (str(caught.value), caught.value.code)


def test_a_program_never_runs_on_another_target(client):
    program = client.compile(SCALE, target="cpu-aarch64")
    for remote in False, True:
        with pytest.raises(kiln.Error, match="cpu-aarch64"):
            program.load(remote=remote)


def test_passes_on_warnings(client):
    with pytest.warns(UserWarning, match="no_such_flag"):
        client.compile(SCALE, flags="--no_such_flag=1")


def test_an_embedded_cache_outlives_its_client_and_so_do_programs(tmp_path):
    for outcome in "miss", "hit":
        with kiln.Client(cache_dir=tmp_path) as client:
            program = client.compile(SCALE)
            remote = program.load(remote=True)
        assert {kernel.cache for kernel in program.kernels} == {outcome}
        assert program.load().run(ONE)["y"] == remote.run(ONE)["y"] == 2
        remote.close()
    assert repr(client) == "<kiln.Client embedded, closed>"
    with pytest.raises(kiln.Error, match="closed"):
        client.stats()


def test_threads_share_a_client_of_the_server_in_the_environment(server, monkeypatch):
    address = server().address
    monkeypatch.setenv("KILN_SERVER", address)
    with ThreadPoolExecutor(4) as pool:
        programs = list(pool.map(kiln.Client().compile, [SCALE] * 8))
    stats = kiln.Client(address).stats()
    assert (stats["graphs"], stats["compiles"]) == (8, len(programs[0].kernels))


def test_a_dead_server_costs_only_remote_programs(server):
    running = server()
    client = kiln.Client(running.address, connect_timeout=0.2)
    program = client.compile(SCALE)
    remote = program.load(remote=True)
    running.process.kill()
    running.process.wait()
    assert program.load().run(ONE)["y"] == 2
    for call in lambda: remote.run(ONE), lambda: client.compile(STEP):
        with pytest.raises(kiln.Error, match=running.address) as caught:
            call()
        assert caught.value.code == "UNAVAILABLE"


def test_the_command_and_the_package_have_one_version():
    assert metadata.version("kiln") == kiln.__version__
    assert kiln.__version__ in subprocess.check_output(["kiln", "--version"], text=True)


def test_sends_its_token(server, tmp_path):
    token = "0123456789abcdef" * 2
    (tmp_path / "tokens").write_text(f"{token} compile\n")
    (tmp_path / "token").write_text(f"{token}\r\n")
    address = server(f"--tokens-file={tmp_path}/tokens").address
    assert kiln.Client(address, token=token).compile(SCALE).kernels
    assert kiln.Client(address, token_file=tmp_path / "token").compile(SCALE).kernels
    with pytest.raises(kiln.Error) as caught:
        kiln.Client(address).compile(SCALE)
    assert caught.value.code == "UNAUTHENTICATED"


def test_falls_back_on_an_embedded_server(server, capfd):
    gone = server()
    gone.process.kill()
    gone.process.wait()
    client = kiln.Client(gone.address, fallback="local", connect_timeout=0.2)
    for _ in range(2):
        assert client.compile(SCALE).load().run(ONE)["y"] == 2
    assert capfd.readouterr().err.count(gone.address) == 1
