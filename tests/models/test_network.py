import json

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from gazeline.errors import GazelineError
from gazeline.geometry.mirroring import View, mirror_landmarks
from gazeline.geometry.patch import EYE
from gazeline.models.bundle import load_model, save_model
from gazeline.models.estimates import Estimates
from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.models.network import GazeNetwork, Output
from gazeline.models.prediction import estimate_patches, predict_images
from gazeline.models.resnet import ResNet18


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = HybridGazeNet("hgn_uncertainty", 4, 8, views=2)
    network.decoder.head.weight.data *= 100  # so that its answer depends on the image
    return network


@pytest.fixture
def patches(rng):
    return rng.integers(0, 256, (5, 64, 96), np.uint8)


def run(network, patches, is_right=False):
    view = View(np.full(len(patches), is_right), np.zeros(len(patches)))
    return estimate_patches(network, patches, view)


def test_the_backbone_is_resnet_18():
    weights = dict(ResNet18(64).named_parameters())
    # The published count, less the classifier and two of the three colours.
    assert sum(map(torch.numel, weights.values())) == 11_689_512 - 513_000 - 2 * 64 * 49
    assert weights["layer4.0.downsample.0.weight"].shape == (512, 256, 1, 1)


def test_an_eye_scores_the_same_alone_and_in_a_batch(network, patches):
    together = run(network, patches).gaze_deg
    assert np.ptp(together, axis=0).min() > 0.1
    assert_allclose(run(network, patches[2:3]).gaze_deg, together[2:3], atol=0.01)


def test_a_right_eye_comes_back_unmirrored(network, patches):
    left, right = run(network, patches), run(network, patches[..., ::-1], is_right=True)
    assert_allclose(right.gaze_deg, left.gaze_deg * [1, -1])
    assert_allclose(right.landmarks_px[:, 0, 0], 95 - left.landmarks_px[:, 0, 0])


def test_two_views_give_a_mirror_image_the_mirrored_answer_and_doubt_what_differs(network, patches):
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
        def forward(self, patches):
            point_px = torch.nonzero(patches[:, 0])[:, None, [2, 1]].float()
            zeros = torch.zeros(len(patches), 2)
            return Output(zeros, zeros, None, point_px.expand(-1, 10, 2))

    patch = torch.zeros(1, 1, 64, 96)
    patch[..., 20, 30] = 1
    found_px = predict_images(
        Brightest({}, patch=EYE, views=views, uses_synthetic=True), patch
    ).landmarks_px
    assert_allclose(found_px[0], [[30, 20]] * 10)


def test_geometry_stays_in_fp32_under_bf16(network):
    with torch.autocast("cpu", torch.bfloat16):
        output = network(torch.rand(2, 1, 64, 96))
    assert output.landmarks_px.dtype == output.optical_axis_deg.dtype == torch.float32


def test_a_saved_model_gives_the_same_answers(network, patches, tmp_path):
    network.sigma_scale *= 3
    save_model(network, tmp_path, {"epochs": 7})
    loaded, card = load_model(tmp_path)
    assert card["epochs"] == 7
    for before, after in zip(run(network, patches), run(loaded, patches), strict=True):
        assert_array_equal(before, after)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer gazeline"),
        ({"preprocessing": {"px_per_mm": 1.6}}, "needs patches cut as"),
        ({"architecture": {"name": "hgn", "width": 5, "decoder_width": 8}}, "damaged"),
        ({"architecture": {"name": "os:abort"}}, "never runs code"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(network, tmp_path, change, message):
    save_model(network, tmp_path, {})
    card = tmp_path / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(GazelineError, match=message):
        load_model(tmp_path)


@pytest.mark.parametrize("ending", [b"", bytes(range(100))])
def test_truncated_or_altered_weights_are_refused(network, tmp_path, ending):
    save_model(network, tmp_path, {})
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100] + ending)
    with pytest.raises(GazelineError, match="damaged"):
        load_model(tmp_path)


def test_quality_is_one_over_the_root_mean_square_sigma():
    sigma_deg = np.array([[4.0, 4.0], [1.0, 7.0]])
    assert_allclose(Estimates(0 * sigma_deg, sigma_deg, None).quality, [0.25, 0.2])
