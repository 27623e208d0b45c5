import math

import pytest
import torch

from gazeline.geometry.angles import angular_error_deg
from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.training.losses import Targets, angular_loss_deg, gaze_loss, group_loss, hybrid_losses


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
    output = HybridGazeNet("hgn_uncertainty", 4, 4).eval()(patches)
    hybrid_losses(output, torch.zeros(2), targets, params.loss)[term].backward()
    assert patches.grad.flatten(1).any(1).tolist() == reached


@pytest.mark.parametrize(("synthetic", "learns"), [(0, True), (2, False)])
def test_kappa_is_learnt_from_real_eyes_alone(params, synthetic, learns):
    network = HybridGazeNet("hgn_uncertainty", 4, 4)
    targets = Targets(torch.full((2, 2), 9.0), torch.ones(synthetic, 10, 2), torch.ones(synthetic))
    output = network(torch.rand(2, 1, 64, 96))
    sum(hybrid_losses(output, network.kappa_deg, targets, params.loss).values()).backward()
    assert network.kappa.grad.any() == learns


@pytest.mark.parametrize(
    ("name", "terms", "gaze_reaches"),
    [
        ("baseline", {"gaze"}, {"gaze_head"}),
        ("baseline_synthetic", {"gaze"}, {"gaze_head"}),
        ("mtl", {"gaze", "heatmap", "radius"}, {"gaze_head"}),
        ("mtl_no_radius", {"gaze", "heatmap"}, {"gaze_head"}),
        ("mtl_no_landmarks", {"gaze", "radius"}, {"gaze_head"}),
        ("hgn", {"gaze", "heatmap", "radius"}, {"decoder", "radius_head"}),
        (
            "hgn_uncertainty",
            {"gaze", "heatmap", "radius"},
            {"decoder", "radius_head", "uncertainty_head"},
        ),
    ],
)
def test_each_model_has_the_papers_losses_and_its_own_way_to_gaze(
    params, name, terms, gaze_reaches
):
    network = HybridGazeNet(name, 4, 4)
    targets = Targets(torch.full((2, 2), 9.0), torch.full((1, 10, 2), 30.0), torch.ones(1))
    output = network(torch.rand(2, 1, 64, 96))
    losses = hybrid_losses(output, network.kappa_deg, targets, params.loss)
    losses["gaze"].backward()
    reached = {key.split(".")[0] for key, x in network.named_parameters() if x.grad is not None}
    assert (set(losses), reached) == (terms, {"backbone", "kappa", *gaze_reaches})
    assert network.uses_synthetic == (name != "baseline")


def test_the_angular_loss_is_the_angle_and_finite_at_both_ends(rng):
    first_deg, second_deg = rng.uniform(-80, 80, (2, 50, 2))
    loss_deg = angular_loss_deg(torch.tensor(first_deg), torch.tensor(second_deg))
    assert float(loss_deg) == pytest.approx(angular_error_deg(first_deg, second_deg).mean())
    gaze_deg = torch.zeros(2, 2, requires_grad=True)
    angular_loss_deg(gaze_deg, torch.tensor([[0.0, 0], [0, 180]])).backward()
    assert gaze_deg.grad.isfinite().all()


def test_the_group_loss_ignores_each_persons_offset_and_charges_for_a_low_gain():
    true_deg = torch.tensor([[-10.0, 0], [10, 0], [0, -10], [0, 10]])
    offsets_deg = torch.tensor([[7.0, 2], [7, 2], [-3, 5], [-3, 5]])
    alpha = torch.zeros(4, 2)
    assert group_loss(offsets_deg, alpha, 2) == 0
    # At a gain of 0.5, each eye errs by 5° on one axis, which the smooth L1 loss counts as 4.5.
    assert group_loss(offsets_deg - 0.5 * true_deg, alpha, 2) == pytest.approx(4.5)
