"""The unpacked image, started as the chart's pods say."""

import json
import os
import socket
import ssl
import urllib.request
from pathlib import Path

import pytest
from chart import CHECKOUT, EXAMPLES, CommandError, secret_data
from cluster import eventually
from containers import IMAGE, Container, host_image
from node import Node

GRAPH = "/share/kiln/attention_scores.kiln"


def outcomes(rank):
    line = json.loads(rank.run("kiln", "compile", "--json", GRAPH))
    return [kernel["cache"] for kernel in line["kernels"]]


def test_the_image_is_small_and_has_neither_root_nor_a_shell(image):
    assert IMAGE.stat().st_size < 100e6
    assert image.config["User"] == "65532:65532"
    assert all(program.name.startswith("kiln") for program in (image.root / "bin").iterdir())


def test_the_dockerfile_describes_the_same_process(image):
    config = image.config
    last_stage = (CHECKOUT / "deploy/Dockerfile").read_text().split("FROM scratch")[1]
    assert [line for line in last_stage.strip().splitlines() if not line.startswith("COPY")] == [
        f"USER {config['User']}",
        f"ENV {' '.join(config['Env'])}",
        f"WORKDIR {config['WorkingDir']}",
        f"EXPOSE {' '.join(config['ExposedPorts']).replace('/tcp', '')}",
        f"ENTRYPOINT {json.dumps(config['Entrypoint'])}",
    ]


def test_it_runs_a_graph_on_its_own_glibc(image, tmp_path):
    container = Container(image, tmp_path / "alone")
    container.add_empty_dir("/var/cache/kiln")
    assert "check passed" in container.run("kiln", "run", GRAPH, "--random-inputs", "--check")


def test_replicas_serve_the_example_job_and_share_a_cache(cluster, image, tmp_path):
    service, training = cluster.namespace("kiln"), cluster.namespace("training")
    service.helm_upgrade(
        "--set=clientNamespaces={training}",
        "--set=compile.resources.limits.cpu=1,compile.resources.requests.cpu=1",
    )
    training.kubectl("create", "-f", EXAMPLES / "training-job.yaml")

    with Node(tmp_path, service.get("services")["items"]) as node:

        def start(deployment, name, image):
            pod = service.create_pod(service.get("deployment", deployment), name)
            return node.start(service, pod, image)

        start("kiln-valkey", "valkey", host_image(tmp_path / "host", os.environ["KILN_TEST_TOOLS"]))
        check_valkey(service)
        first = start("kiln", "first", image)
        assert Path(f"/proc/{first.pid}/status").read_text().count("65532") == 8  # Uid and Gid.

        # Kiln's image stands in for the trainer's, and `kiln compile` for train.py.
        pod = training.create_pod(training.get("job", "train"), "train-0")
        rank = node.prepare(training, pod, image)
        assert outcomes(rank) == ["miss"]
        assert outcomes(rank) == ["hit"]
        stats = json.loads(rank.run("kiln", "stats", "--json"))
        assert (stats["compiles"], stats["hits"], stats["workers"]) == (1, 1, 1)
        assert "0 failed" in rank.run("kiln", "doctor")
        with pytest.raises(CommandError, match="execute"):
            rank.run("kiln", "run", GRAPH, "--random-inputs")
        assert "kiln_shared_store_up 1" in scrape(service)

        first.terminate()
        assert first.wait() == 0
        start("kiln", "second", image)
        assert outcomes(rank) == ["hit"]
        stats = json.loads(rank.run("kiln", "stats", "--json"))
        assert (stats["compiles"], stats["hits"]) == (0, 1)


def check_valkey(namespace):
    """It wants TLS and the password, and its memory is bounded."""
    ca = secret_data(namespace.get("secret", "kiln-valkey-tls"))["ca.crt"]
    password = secret_data(namespace.get("secret", "kiln-valkey"))["password"]
    plain = eventually(lambda: socket.create_connection(("127.0.0.1", 6379)), OSError, seconds=60)
    tls = ssl.create_default_context(cadata=ca)
    with tls.wrap_socket(plain, server_hostname="kiln-valkey.kiln.svc") as connection:
        connection.sendall(f"GET a\r\nAUTH {password}\r\nINFO memory\r\nQUIT\r\n".encode())
        replies = connection.makefile().read()
    assert replies.startswith("-NOAUTH")
    assert f"maxmemory:{1 << 30}\n" in replies
    assert "maxmemory_policy:allkeys-lru" in replies


def scrape(namespace):
    """With the authority that the ServiceMonitor gives Prometheus."""
    ca = secret_data(namespace.get("secret", "kiln-client"))["ca.crt"]
    tls = ssl.create_default_context(cadata=ca)
    with urllib.request.urlopen("https://127.0.0.1:7421/metrics", context=tls) as response:
        return response.read().decode()
