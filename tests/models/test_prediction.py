import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gazeline.geometry.mirroring import View, mirror_landmarks
from gazeline.geometry.patch import EYE
from gazeline.models.estimates import Estimates
from gazeline.models.network import GazeNetwork, Output
from gazeline.models.prediction import estimate_patches, predict_images


def run(network, patches, is_right=False):
    view = View(np.full(len(patches), is_right), np.zeros(len(patches)))
    return estimate_patches(network, patches, view)


def test_an_eye_scores_the_same_alone_and_in_a_batch(network, patches):
    together = run(network, patches).gaze_deg
    assert np.ptp(together, axis=0).min() > 0.1
    assert_allclose(run(network, patches[2:3]).gaze_deg, together[2:3], atol=0.01)


def test_a_right_eye_comes_back_unmirrored(network, patches):
    left, right = run(network, patches), run(network, patches[..., ::-1], is_right=True)
    assert_allclose(right.gaze_deg, left.gaze_deg * [1, -1])
    assert_allclose(right.landmarks_px[:, 0, 0], 95 - left.landmarks_px[:, 0, 0])


def test_two_views_give_a_mirror_image_the_mirrored_answer_and_a_wider_sigma(network, patches):
    first, mirrored = run(network, patches), run(network, patches[..., ::-1].copy())
    assert_allclose(mirrored.gaze_deg, first.gaze_deg * [1, -1], atol=1e-3)
    assert_allclose(mirror_landmarks(mirrored.landmarks_px), first.landmarks_px, atol=1e-3)

    network.views = 1
    one, other = run(network, patches), run(network, patches[..., ::-1].copy())
    assert_allclose(first.gaze_deg, (one.gaze_deg + other.gaze_deg * [1, -1]) / 2, atol=1e-3)
    assert (first.sigma_deg**2 > (one.sigma_deg**2 + other.sigma_deg**2) / 2).all()


@pytest.mark.parametrize("views", [1, 2, 4])
def test_every_view_puts_a_landmark_back_where_it_was(views):
    class Brightest(GazeNetwork):
        def forward(self, patches, head_deg=None):
            point_px = torch.nonzero(patches[:, 0])[:, None, [2, 1]].float()
            zeros = torch.zeros(len(patches), 2)
            return Output(zeros, zeros, None, point_px.expand(-1, 10, 2))

    patch = torch.zeros(1, 1, 64, 96)
    patch[..., 20, 30] = 1
    found_px = predict_images(
        Brightest({}, patch=EYE, views=views, uses_synthetic=True), patch
    ).landmarks_px
    assert_allclose(found_px[0], [[30, 20]] * 10)


def test_quality_is_one_over_the_root_mean_square_sigma():
    sigma_deg = np.array([[4.0, 4.0], [1.0, 7.0]])
    assert_allclose(Estimates(0 * sigma_deg, sigma_deg, None).quality, [0.25, 0.2])
