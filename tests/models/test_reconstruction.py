import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gazeline.geometry.eyeball import landmarks_px
from gazeline.models.reconstruction import reconstruct_deg, soft_argmax_px
from gazeline.training.losses import target_heatmaps


def eye(iris_x_px, iris_y_px):
    points_px = torch.zeros(1, 10, 2, dtype=torch.float64)
    points_px[0, 0] = torch.tensor([iris_x_px, iris_y_px])
    return points_px.requires_grad_(), torch.tensor([28.0], dtype=torch.float64, requires_grad=True)


def test_an_iris_moved_along_one_axis_changes_one_angle():
    assert_allclose(reconstruct_deg(*eye(-14, 0)).detach(), [[0, 30]], atol=1e-9)
    assert_allclose(reconstruct_deg(*eye(0, -14)).detach(), [[30, 0]], atol=1e-9)


def test_reconstruction_inverts_the_eyeball_model(rng):
    gaze_deg, radius_px = rng.uniform(-45, 45, (200, 2)), rng.uniform(24, 32, 200)
    eyes = zip(gaze_deg, rng.uniform(20, 60, (200, 2)), radius_px, strict=True)
    points_px = np.array([landmarks_px(*labels, 15) for labels in eyes])
    assert_allclose(reconstruct_deg(torch.tensor(points_px), torch.tensor(radius_px)), gaze_deg)


@pytest.mark.parametrize("iris_px", [(0, 0), (5, -9), (28, 0), (0, 28), (90, 60)])
def test_gradients_are_right_and_alive_even_outside_the_eyeball(iris_px):
    assert torch.autograd.gradcheck(reconstruct_deg, eye(*iris_px))
    points_px, radius_px = eye(*iris_px)
    reconstruct_deg(points_px, radius_px).sum().backward()
    assert points_px.grad[0, 0].abs().min() > 0


def test_soft_argmax_finds_a_target_between_cells(rng):
    points_px = torch.tensor(rng.uniform([16, 16], [80, 48], (50, 10, 2)), dtype=torch.float32)
    heatmaps = target_heatmaps(points_px, sigma_px=4)
    assert_allclose(heatmaps.sum((-1, -2)), 1, atol=1e-5)
    assert_allclose(soft_argmax_px(heatmaps), points_px, atol=0.01)
