"""The chart's templates, without a cluster."""

import json

import pytest
import yaml
from chart import CHART, CHECKOUT, EXAMPLES, CommandError, pod_spec, render, run, secret_data

MONITORING = (
    "--set=monitoring.serviceMonitor=true,monitoring.prometheusRule=true,monitoring.dashboard=true"
)


@pytest.fixture(scope="module")
def default():
    return render()


def secrets_of(objects):
    return {name: secret_data(o) for (kind, name), o in objects.items() if kind == "Secret"}


def mounted_secrets(deployment):
    sources = pod_spec(deployment)["volumes"][0]["projected"]["sources"]
    return {source["secret"]["name"] for source in sources}


def test_lint_passes():
    run("helm", "lint", "--strict", CHART, "-f", EXAMPLES / "ascend.yaml", MONITORING)


def test_the_chart_and_the_dockerfile_have_kilns_version():
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert f'VERSION = "{version}"' in (CHECKOUT / "bazel/version.bzl").read_text()
    assert f"-t kiln:{version} " in (CHECKOUT / "deploy/Dockerfile").read_text()


def test_ranks_get_only_what_they_need(default):
    secrets = secrets_of(default)
    client = secrets["kiln-client"]
    assert client.keys() == {"server", "token", "ca.crt"}
    assert f"{client['token']} compile ranks" in secrets["kiln-tokens"]["tokens"].splitlines()
    assert default["Service", "kiln"]["spec"]["clusterIP"] == "None"


def test_no_secret_is_outside_a_secret_and_no_pod_has_the_authoritys_key(default):
    others = json.dumps([o for (kind, _), o in default.items() if kind != "Secret"])
    for data in secrets_of(default).values():
        for key in data.keys() & {"token", "password", "key"}:
            assert len(data[key]) >= 32
            assert data[key] not in others
    assert "kiln-ca" not in others


def test_certificates_are_ecdsa_and_name_the_services(default, tmp_path):
    secrets = secrets_of(default)
    ca = tmp_path / "ca.crt"
    ca.write_text(secrets["kiln-client"]["ca.crt"])
    hosts = {"kiln": "kiln-tls", "kiln-ascend": "kiln-tls", "kiln-valkey": "kiln-valkey-tls"}
    for host, secret in hosts.items():
        certificate = secrets[secret]["tls.crt"]
        assert "prime256v1" in run("openssl", "x509", "-text", input=certificate)
        verify = ["verify", "-CAfile", ca, "-verify_hostname", f"{host}.kiln.svc"]
        run("openssl", *verify, input=certificate)


def test_with_the_users_own_secrets_nothing_is_generated(default, tmp_path):
    ca = tmp_path / "ca.crt"
    ca.write_text(secrets_of(default)["kiln-client"]["ca.crt"])
    options = (
        "--set=tls.existingSecret=a,auth.existingSecret=b,signingKey.existingSecret=c",
        "--set=sharedCache.passwordSecret=d,valkey.tlsSecret=e",
        f"--set-file=tls.ca={ca}",
    )
    objects = render(*options)
    assert objects == render(*options)
    assert secrets_of(objects) == {
        "kiln-client": {"server": "kiln.kiln.svc:7420", "ca.crt": ca.read_text()}
    }
    assert mounted_secrets(objects["Deployment", "kiln"]) == set("abcde")
    assert mounted_secrets(objects["Deployment", "kiln-valkey"]) == set("de")


def test_an_external_store_replaces_the_bundled_one():
    objects = render("-f", EXAMPLES / "external-valkey.yaml")
    assert not [name for _, name in objects if "valkey" in name]
    assert mounted_secrets(objects["Deployment", "kiln"]) >= {"valkey-login", "valkey-ca"}
    assert objects["NetworkPolicy", "kiln"]["spec"]["egress"][-1] == {"ports": [{"port": 6380}]}


def test_only_the_pool_asks_for_cards_and_all_replicas_have_cann():
    objects = render("-f", EXAMPLES / "ascend.yaml")
    compile, pool = (pod_spec(objects["Deployment", name]) for name in ("kiln", "kiln-ascend"))
    assert (compile.get("runtimeClassName"), pool["runtimeClassName"]) == (None, "ascend")
    for spec, cards in ((compile, None), (pool, 2)):
        (container,) = spec["containers"]
        assert container["image"].startswith("registry.example.com/kiln-cann:")
        assert container["resources"]["limits"].get("huawei.com/Ascend910") == cards
    assert " compile,execute ranks" in secrets_of(objects)["kiln-tokens"]["tokens"]


def test_the_autoscaler_owns_the_number_of_replicas():
    objects = render("--set=autoscaling.enabled=true")
    assert "replicas" not in objects["Deployment", "kiln"]["spec"]
    assert objects["HorizontalPodAutoscaler", "kiln"]["spec"]["scaleTargetRef"]["name"] == "kiln"


def test_openshift_may_choose_the_user():
    security = pod_spec(render("--set=runAsUser=null")["Deployment", "kiln"])["securityContext"]
    assert security.keys() == {"runAsNonRoot", "seccompProfile"}


def test_rules_and_dashboard_arrive_unchanged():
    objects = render(MONITORING, "--set=monitoring.labels.release=prometheus")
    rule, dashboard = objects["PrometheusRule", "kiln"], objects["ConfigMap", "kiln"]
    assert rule["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert dashboard["data"]["kiln.json"] == (CHART / "files/dashboard.json").read_text()
    assert objects["ServiceMonitor", "kiln"]["metadata"]["labels"]["release"] == "prometheus"


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ("compile.replica=3", "replica"),
        ("server.cacheGiB=10Gi", "cacheGiB"),
        ("sharedCache.url=valkey:6379", "must be redis://"),
        ("sharedCache.url=redis://kiln:hunter2@valkey:6379", "passwordSecret"),
        ("tls.existingSecret=mine", "tls.ca"),
    ],
)
def test_mistakes_are_refused(values, complaint):
    with pytest.raises(CommandError, match=complaint) as error:
        render(f"--set={values}")
    assert "hunter2" not in str(error.value)
