import numpy as np
import pytest
import torch

from gazeline.models.hybrid_gaze_net import HybridGazeNet


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = HybridGazeNet("hgn_uncertainty", 4, 8, views=2)
    network.decoder.head.weight.data *= 100  # so that its answer depends on the image
    return network


@pytest.fixture
def patches(rng):
    return rng.integers(0, 256, (5, 64, 96), np.uint8)
