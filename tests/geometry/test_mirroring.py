import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from gazeline.geometry.eyeball import landmarks_px
from gazeline.geometry.mirroring import View, mirror_gaze, mirror_images, mirror_landmarks


def test_mirroring_twice_is_the_identity(rng):
    view = View(rng.uniform(size=40) < 0.5, rng.uniform(-30, 30, 40))
    patches = rng.integers(0, 256, (40, 64, 96), np.uint8)
    points_px, gaze_deg = rng.uniform(0, 60, (40, 10, 2)), rng.uniform(-50, 50, (40, 2))
    assert_array_equal(mirror_images(mirror_images(patches, view.is_right), view.is_right), patches)
    assert_allclose(mirror_landmarks(mirror_landmarks(points_px)), points_px)
    assert_allclose(view.gaze_from_model(view.gaze_to_model(gaze_deg)), gaze_deg)


def test_only_right_eyes_are_mirrored():
    view = View(np.array([False, True]), np.zeros(2))
    patches = np.zeros((2, 64, 96), np.uint8)
    patches[:, :, 10] = 1
    assert mirror_images(patches, view.is_right)[:, 0].argmax(-1).tolist() == [10, 85]
    assert_allclose(view.gaze_to_model(np.array([[5.0, 20]] * 2)), [[5, 20], [5, -20]])


def test_mirrored_landmarks_are_those_of_the_mirrored_eye():
    mirrored = mirror_landmarks(landmarks_px([10, 25], [40, 30], 28, 15)[None])
    assert_allclose(mirrored[0], landmarks_px([10, -25], [55, 30], 28, 15))


def test_a_quarter_turn_swaps_the_sigmas():
    view = View(np.zeros(2, bool), np.array([0, 90]))
    assert_allclose(view.sigma_from_model(np.array([[1.0, 3]] * 2)), [[1, 3], [3, 1]])


@pytest.mark.parametrize("chosen", [None, [True, False, True]])
def test_tensors_are_mirrored_as_arrays_are(rng, chosen):
    array_mask = None if chosen is None else np.array(chosen)
    tensor_mask = None if chosen is None else torch.tensor(chosen)
    for mirror, shape in ((mirror_gaze, (3, 2)), (mirror_landmarks, (3, 10, 2))):
        values = rng.uniform(0, 60, shape)
        assert_array_equal(mirror(torch.tensor(values), tensor_mask), mirror(values, array_mask))
    patches = rng.integers(0, 256, (3, 4, 6, 3), np.uint8)
    images = mirror_images(torch.tensor(patches).permute(0, 3, 1, 2), tensor_mask)
    assert_array_equal(images.permute(0, 2, 3, 1), mirror_images(patches, array_mask))
