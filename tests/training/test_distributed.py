"""Run as a script under torchrun, this file saves the gradients that each rank finds."""

import os
from dataclasses import replace

import numpy as np
import pytest
import torch

from gazeline.storage.config import layout
from gazeline.storage.params import load_params
from gazeline.storage.samples.store import Store
from gazeline.training.data import Eyes, HybridBatches
from gazeline.training.distributed import process_group
from gazeline.training.jobs import untrained_network
from gazeline.training.loop import Recipe, initial_state, train_epoch


def smooth_relu(values, inplace=False):
    """With ReLU, one unit that rounds across the kink would change every gradient before it."""
    return values * values.sigmoid()


def gradients_of_one_step(devices):
    params = load_params()
    compute = replace(params.compute, precision="fp32", threads=1, devices=devices)
    synthetic, real = (Eyes(Store(x), np.arange(9)) for x in (layout.SYNTHETIC, layout.SAMPLES))
    one_batch = HybridBatches(synthetic, real, 15, 0.4)
    recipe = Recipe(params.train, params.loss, params.augment, compute, 0, 1)
    with pytest.MonkeyPatch.context() as patch, process_group(compute):
        patch.setattr(torch.nn.functional, "relu", smooth_relu)
        patch.setattr(torch.Tensor, "relu", smooth_relu)
        state = initial_state(untrained_network(params, "")[0], one_batch, recipe)
        train_epoch(state, one_batch, recipe, 0)
    gradients = [weight.grad for weight in state.optimiser.weights]
    return [*gradients, state.network.backbone.layer4[1].bn2.running_var]


def test_two_gloo_ranks_find_one_ranks_gradients(trained, monkeypatch):
    from support import command  # noqa: PLC0415 (the script has no path to it)

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    local = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    command(".", "torchrun", "--nproc-per-node=2", *local, __file__)
    alone = gradients_of_one_step(devices=1)
    first, second = torch.load("0.pt"), torch.load("1.pt")
    assert sum(bool(part.any()) for part in alone) > 80
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    for found, wanted in zip(first, alone, strict=True):
        torch.testing.assert_close(found, wanted, rtol=0, atol=1e-5 + 1e-3 * wanted.abs().max())


if __name__ == "__main__":
    torch.save(gradients_of_one_step(devices=2), f"{os.environ['RANK']}.pt")
