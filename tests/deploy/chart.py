"""Runs Helm on the chart, and reads what it makes."""

import base64
import subprocess
from pathlib import Path

import yaml

CHECKOUT = Path(__file__).parents[2]
CHART = CHECKOUT / "deploy/helm/kiln"
EXAMPLES = CHECKOUT / "deploy/examples"


class CommandError(Exception):
    pass


def run(*command, input=None):
    done = subprocess.run(list(map(str, command)), input=input, capture_output=True, text=True)
    if done.returncode:
        raise CommandError(done.stdout + done.stderr)
    return done.stdout


def render(*options):
    """The objects of the release `kiln` in the namespace `kiln`, by kind and name."""
    objects = yaml.safe_load_all(run("helm", "template", "kiln", CHART, "-n", "kiln", *options))
    return {(o["kind"], o["metadata"]["name"]): o for o in objects if o}


def secret_data(secret):
    return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}


def pod_spec(workload):
    return workload["spec"]["template"]["spec"]
