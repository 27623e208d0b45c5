import math

import pytest
import torch

from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.models.losses import Targets, gaze_loss, hybrid_losses
from gazeline.storage.settings import Model


@pytest.mark.parametrize(
    ("error_deg", "alpha", "wanted"),
    [(0, 0, 0), (0.5, 0, 0.125), (4.5, math.log(2), 2 + math.log(2) / 2)],
)
def test_gaze_loss_on_each_axis(error_deg, alpha, wanted):
    loss = gaze_loss(
        torch.full((3, 2), float(error_deg)), torch.zeros(3, 2), torch.full((3, 2), float(alpha))
    )
    assert loss.item() == pytest.approx(2 * wanted)


@pytest.mark.parametrize(
    ("term", "reached"),
    [
        ("gaze", [True] * 4),
        ("heatmap", [True, False, False, False]),
        ("radius", [True, False, False, False]),
    ],
)
def test_only_the_gaze_loss_reaches_real_eyes(params, term, reached):
    torch.manual_seed(0)
    patches = torch.rand(4, 1, 64, 96, requires_grad=True)
    targets = Targets(torch.full((4, 2), 9.0), torch.full((1, 10, 2), 30.0), torch.tensor([26.0]))
    output = HybridGazeNet(Model(4, 4)).eval()(patches)
    hybrid_losses(output, targets, params.loss)[term].backward()
    assert patches.grad.flatten(1).any(1).tolist() == reached


@pytest.mark.parametrize(("synthetic", "learns"), [(0, True), (2, False)])
def test_kappa_is_learnt_from_real_eyes_alone(params, synthetic, learns):
    network = HybridGazeNet(Model(4, 4))
    targets = Targets(torch.full((2, 2), 9.0), torch.ones(synthetic, 10, 2), torch.ones(synthetic))
    sum(hybrid_losses(network(torch.rand(2, 1, 64, 96)), targets, params.loss).values()).backward()
    assert network.kappa.grad.any() == learns
