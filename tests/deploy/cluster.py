"""A real kube-apiserver on a real etcd. It has no controllers and no nodes, so it runs no pod."""

import json
import secrets
import subprocess
import time
from contextlib import ExitStack

from chart import CHART, CommandError, run


def eventually(attempt, errors, seconds=300):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except errors:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.25)


class Cluster(ExitStack):
    """Writes `folder`/kubeconfig, which $KUBECONFIG must name."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def __enter__(self):
        folder, token, key = self.folder, secrets.token_hex(), self.folder / "accounts.key"
        (folder / "users.csv").write_text(f"{token},admin,admin,system:masters\n")
        run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", key)
        self._start("etcd", f"--data-dir={folder}/etcd", "--unsafe-no-fsync")
        self._start(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder}/users.csv",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        )
        server = {"server": "https://127.0.0.1:6443", "certificate-authority": "apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        eventually(lambda: run("kubectl", "get", "--raw=/readyz"), CommandError)
        return self

    def _start(self, *command):
        with (self.folder / f"{command[0]}.log").open("w") as log:
            process = self.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        self.callback(process.kill)

    def namespace(self, name):
        """A new one, which enforces the restricted Pod Security profile."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        namespace = Namespace(name)
        namespace.create("Namespace", name, labels=labels)
        namespace.create("ServiceAccount", "default")
        return namespace


class Namespace:
    def __init__(self, name):
        self.name = name

    def kubectl(self, *arguments, input=None):
        return run("kubectl", "-n", self.name, *arguments, input=input)

    def helm_upgrade(self, *options):
        run("helm", "upgrade", "--install", "kiln", CHART, "-n", self.name, *options)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def create(self, kind, name, api="v1", labels=None, annotations=None, **fields):
        metadata = {"name": name, "labels": labels, "annotations": annotations}
        body = json.dumps({"apiVersion": api, "kind": kind, "metadata": metadata, **fields})
        return json.loads(self.kubectl("create", "-f", "-", "-o", "json", input=body))

    def create_pod(self, workload, name):
        """As the workload's controller would. Raises CommandError unless it is admitted."""
        template = workload["spec"]["template"]
        labels, notes = (template["metadata"].get(part, {}) for part in ("labels", "annotations"))
        if workload["kind"] == "Job":
            notes["batch.kubernetes.io/job-completion-index"] = "0"
        return self.create("Pod", name, labels=labels, annotations=notes, spec=template["spec"])
