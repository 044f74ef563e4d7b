"""Whole models and jobs. `.ci/run --full` runs these, and downloads distilgpt2."""

import os
import re
import subprocess
import sys

import pytest
import torch
import transformers
from torch_checks import check_training

from bench.torch import models

pytestmark = pytest.mark.filterwarnings("error:kiln")


@pytest.mark.parametrize("name", models.MODELS)
def test_trains_as_eager_does(name):
    torch.manual_seed(0)
    model = models.MODELS[name]
    # The second size makes torch trace a symbolic graph.
    check_training(model.build(), [model.batch(4, size) for size in (40, 48, 56)])


def test_dropout_has_eagers_bits():
    check_training(models.bert(32, dropout=0.1), [models.tokens(2, 9)])


def test_t5():
    config = transformers.T5Config(
        vocab_size=4096, d_model=32, d_ff=64, num_layers=1, dropout_rate=0.0
    )
    config.decoder_start_token_id = 0
    check_training(transformers.T5ForConditionalGeneration(config), [models.tokens(2, 9)])


@pytest.mark.parametrize(
    "config",
    [
        transformers.ViTConfig(hidden_size=48, num_hidden_layers=1, image_size=32, num_labels=10),
        transformers.ConvNextConfig(
            num_stages=2, hidden_sizes=[8, 16], depths=[1, 1], num_labels=10
        ),
    ],
    ids=["vit", "convnext"],
)
def test_other_image_models(config):
    model = transformers.AutoModelForImageClassification.from_config(config)
    check_training(model, [models.images(2, 32)])


def test_ddp_ranks_share_their_compiles(server):
    remote = server()

    def job(ranks, kill=False):
        command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
        command += ["--standalone", "--local-addr=127.0.0.1", "examples/torch_ddp.py"]
        settings = os.environ | {"KILN_SERVER": remote.address, "GLOO_SOCKET_IFNAME": "lo"}
        with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as process:
            output = process.stdout.readline()
            if kill:
                remote.process.kill()
            output += process.stdout.read()
        assert process.returncode == 0
        counts = [tuple(map(int, pair)) for pair in re.findall(r"(\d+) compiles, (\d+)", output)]
        assert len(counts) == ranks
        return re.findall(r"loss (\S+)", output), sum(n for n, _ in counts), sum(counts[0])

    losses, compiles, kernels = job(4)
    assert compiles == kernels > 0
    assert job(4, kill=True) == (losses, 0, kernels)
