import pytest
import torch

from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.training.checkpoint import Ema


def test_the_ema_averages_weights_and_statistics_and_leaves_integers_alone():
    network = HybridGazeNet("baseline", 1, 1)
    network.register_buffer("indices", torch.arange(100))
    ema = Ema(network)
    network.kappa.data.fill_(10)
    network.backbone.bn1.running_mean.fill_(20)
    for _ in range(2):
        ema.update(network, decay=0.9)
    assert ema.network.kappa.tolist() == pytest.approx([1.9, 1.9])
    assert ema.network.backbone.bn1.running_mean.item() == pytest.approx(3.8)
    assert ema.network.indices.tolist() == list(range(100))
