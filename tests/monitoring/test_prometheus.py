"""The metrics, the alert rules and the dashboard, as a real Prometheus sees them."""

import json
import re
import socket
import subprocess
from itertools import count
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
from conftest import ROOT, eventually

FILES = ROOT / "deploy/helm/kiln/files"
VARIABLES = {"$job": "kiln", "$instance": ".+", "$__rate_interval": "5m", "$__range": "1h"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def metric_names(text):
    return set(re.findall(r"\b(?:kiln|process)_[a-z_]+", text))


@pytest.fixture
def server(start, serve, tmp_path):
    tools = subprocess.check_output([ROOT / "bazel/environment", "test"], text=True).strip()
    port = free_port()
    start(f"{tools}/bin/valkey-server", "--bind", "127.0.0.1", "--port", str(port), cwd=tmp_path)
    return serve(f"--shared-cache=redis://127.0.0.1:{port}")


def test_each_alert_fires_when_it_should():
    tests = Path(__file__).with_name("alerts_test.yaml")
    subprocess.run(["promtool", "check", "rules", FILES / "alerts.yaml"], check=True)
    subprocess.run(["promtool", "test", "rules", tests], check=True)
    for alert in re.findall(r"alert: (\w+)", (FILES / "alerts.yaml").read_text()):
        assert f'alertname="{alert}"' in tests.read_text()


def test_metrics_are_well_formed_documented_and_all_that_the_rules_need(server):
    text = urlopen(f"{server.url}/metrics").read().decode()
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert metric_names((FILES / "alerts.yaml").read_text()) <= metric_names(text)
    families = set(re.findall(r"# TYPE (\w+)", text))
    assert families <= metric_names((ROOT / "docs/monitoring.md").read_text())


def test_every_dashboard_query_has_data(server, start, tmp_path):
    scrape = {"job_name": "kiln", "static_configs": [{"targets": [server.url.split("//")[1]]}]}
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(FILES / "alerts.yaml")],
        "scrape_configs": [scrape],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    address = f"127.0.0.1:{free_port()}"
    places = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    start("prometheus", *places, f"--web.listen-address={address}", cwd=tmp_path)

    def ask(path, **parameters):
        return json.load(urlopen(f"http://{address}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def numbers(query):
        for name, value in VARIABLES.items():
            query = query.replace(name, value)
        values = [series["value"][1] for series in ask("query", query=query)["result"]]
        return [float(value) for value in values if value != "NaN"]

    def is_scraped():
        try:
            return numbers("up") == [1]
        except URLError:
            return False

    widths = count(1)

    def launches_show():
        server.kiln("run", server.graph("Tanh(x)", next(widths)), "--random-inputs")
        return numbers("rate(kiln_launch_duration_seconds_count[5m]) > 0")

    eventually(is_scraped)
    eventually(launches_show)
    panels = json.loads((FILES / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    assert queries
    assert [query for query in queries if not numbers(query)] == []
    eventually(lambda: numbers("kiln_shared_store_up") == [1])
    eventually(lambda: {rule["health"] for rule in ask("rules")["groups"][0]["rules"]} == {"ok"})
    assert numbers('ALERTS{alertstate="firing"}') == []
