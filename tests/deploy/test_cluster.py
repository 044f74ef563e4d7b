"""The chart on a real API server that enforces the restricted Pod Security profile."""

import pytest
from chart import EXAMPLES, CommandError, pod_spec, run, secret_data


def secrets_in(namespace):
    secrets = namespace.get("secrets", "-l", "app.kubernetes.io/name=kiln")["items"]
    return {secret["metadata"]["name"]: secret_data(secret) for secret in secrets}


def templates_in(namespace):
    deployments = namespace.get("deployments")["items"]
    return {d["metadata"]["name"]: d["spec"]["template"] for d in deployments}


def changed(before, after):
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


@pytest.mark.parametrize(
    ("values", "deployments"),
    [
        ("default", {"kiln", "kiln-valkey"}),
        ("external-valkey", {"kiln"}),
        ("ascend", {"kiln", "kiln-valkey", "kiln-ascend"}),
    ],
)
def test_it_installs_and_upgrades_and_its_pods_are_admitted(cluster, values, deployments):
    namespace = cluster.namespace(f"with-{values}")
    options = [] if values == "default" else ["-f", EXAMPLES / f"{values}.yaml"]
    if values == "ascend":
        namespace.create("RuntimeClass", "ascend", api="node.k8s.io/v1", handler="ascend")
        options.append("--set=ascend.pool.devicesFromAnnotation=true")
    namespace.helm_upgrade(*options)
    secrets, templates = secrets_in(namespace), templates_in(namespace)
    assert templates.keys() == deployments
    for deployment in namespace.get("deployments")["items"]:
        namespace.create_pod(deployment, deployment["metadata"]["name"])

    namespace.helm_upgrade(*options, "--set=autoscaling.enabled=true")
    assert namespace.get("hpa", "kiln")["spec"]["maxReplicas"] == 8
    assert secrets_in(namespace) == secrets
    assert templates_in(namespace) == templates  # So no pod restarts.


def test_a_pod_that_breaks_the_profile_is_not_admitted(cluster):
    namespace = cluster.namespace("broken")
    namespace.helm_upgrade()
    deployment = namespace.get("deployment", "kiln")
    del pod_spec(deployment)["containers"][0]["securityContext"]["capabilities"]
    with pytest.raises(CommandError, match='violates PodSecurity "restricted'):
        namespace.create_pod(deployment, "kiln")


def test_a_secret_is_replaced_alone(cluster):
    namespace = cluster.namespace("rotation")
    namespace.helm_upgrade()

    def effects(deleted, *options):
        secrets, templates = secrets_in(namespace), templates_in(namespace)
        if deleted:
            namespace.kubectl("delete", "secret", deleted)
        namespace.helm_upgrade(*options)
        return changed(secrets, secrets_in(namespace)), changed(templates, templates_in(namespace))

    assert effects("kiln-client") == ({"kiln-client", "kiln-tokens"}, set())
    assert effects("kiln-signing-key") == ({"kiln-signing-key"}, {"kiln"})
    assert effects(None, "--set=tls.extraNames={kiln.example.com}") == ({"kiln-tls"}, set())
    secrets = secrets_in(namespace)
    ca = cluster.folder / "rotation.crt"
    ca.write_text(secrets["kiln-client"]["ca.crt"])
    verify = ["verify", "-CAfile", ca, "-verify_hostname", "kiln.example.com"]
    run("openssl", *verify, input=secrets["kiln-tls"]["tls.crt"])
