from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import dark_centre_px

from gazeline.geometry.eyeball import landmarks_px
from gazeline.models.reconstruction import reconstruct_deg
from gazeline.storage.config.settings import Augment
from gazeline.training.augmentation import augment, noisy_head_pose, random_mirror
from gazeline.training.data import Batch

NOTHING = Augment(0, 0, 0, 0, 1, 0, 0, 0, 0, redirect_deg=0, camera=False)


def real_batch(images):
    count = len(images)
    labels = np.zeros((count, 2)), np.zeros((count, 2)), np.zeros((0, 10, 2)), np.zeros(0)
    return Batch(images, *labels, np.ones((count, 1)), np.zeros(count, bool))


def test_labels_move_with_the_image(rng):
    gaze_deg = rng.uniform(-20, 20, (30, 2))
    points_px = np.array([landmarks_px(gaze, [47, 32], 28, 15) for gaze in gaze_deg])
    rows, columns = np.mgrid[:64, :96]
    images = np.array([np.hypot(columns - x, rows - y) > 6 for x, y in points_px[:, 0]])
    labels = points_px, np.full(30, 28.0), np.zeros((0, 1)), np.zeros(30, bool)
    batch = Batch(torch.tensor(images[:, None]).float(), gaze_deg, gaze_deg.copy(), *labels)

    moved = augment(batch, Augment(6, 0.2, 30, 1, 2, 0, 0, 0, 0, 30, camera=False), rng)
    assert np.abs(moved.gaze_deg - gaze_deg).max() > 5
    level, moved = moved, random_mirror(moved, rng)
    assert_allclose(moved.head_deg, moved.gaze_deg)  # a head that faces its gaze still does
    kappa_deg = moved.kappa_deg(torch.tensor([1.0, 4.0]), torch.zeros(1, 2)).numpy()
    assert 5 < (kappa_deg[:, 1] == -4).sum() < 25
    assert_allclose(kappa_deg, [1, 4] * moved.gaze_deg / level.gaze_deg)
    seen_px = [dark_centre_px(image[0].numpy(), 0.5) for image in moved.images]
    assert_allclose(seen_px, moved.landmarks_px[:, 0], atol=0.35)
    labels = map(torch.tensor, (moved.landmarks_px, moved.radius_px))
    assert_allclose(reconstruct_deg(*labels), moved.gaze_deg, atol=1e-6)


def dark_dot(x_px, y_px, count):
    rows, columns = np.mgrid[:64, :96]
    image = np.minimum(np.hypot(columns - x_px, rows - y_px) / 4, 1)
    return torch.tensor(image).float().expand(count, 1, -1, -1)


def test_a_redirected_iris_moves_as_its_label_does_and_the_corners_stay(rng):
    settings = replace(NOTHING, redirect_deg=20)
    moved = augment(real_batch(dark_dot(47.5, 25, 1000)), settings, rng)
    turns_deg = moved.gaze_deg[moved.gaze_deg.any(1), 0]
    assert 15 < len(turns_deg) < 45
    assert set(np.sign(turns_deg)) == {-1, 1}
    assert 10 <= np.abs(turns_deg).min() < np.abs(turns_deg).max() <= 20
    seen_px = np.array([dark_centre_px(image[0].numpy(), 0.6) for image in moved.images])
    assert_allclose([47.5, 25] - seen_px, 0.384 * moved.gaze_deg[:, ::-1], atol=0.5)

    corner = dark_dot(91, 31.5, 200)
    assert_allclose(augment(real_batch(corner), settings, rng).images, corner, atol=1e-4)


def grouped_batch(images):
    count = len(images)
    labels = np.zeros((count, 10, 2)), np.ones(count), np.zeros((0, 1)), np.zeros(count, bool)
    return Batch(images, np.zeros((count, 2)), np.zeros((count, 2)), *labels, group_size=4)


def test_a_persons_gazes_are_mirrored_and_lose_their_head_pose_together(rng):
    batch = grouped_batch(torch.zeros(400, 1, 64, 96))
    head_deg = noisy_head_pose(batch, rng)
    for flags in (random_mirror(batch, rng).mirrored, np.isnan(head_deg[:, 0])):
        assert set(flags.reshape(-1, 4).sum(1)) == {0, 4}
    assert np.nanstd(head_deg, axis=0) == pytest.approx([4.5, 2.8], rel=0.2)
    assert not batch.head_deg.any()


def test_the_camera_equalises_every_synthetic_eye_and_leaves_its_iris_in_place(rng):
    rows, columns = np.mgrid[:64, :96]
    dim_eye = np.minimum(np.hypot(columns - 40, rows - 30), 20) / 80
    batch = grouped_batch(torch.tensor(dim_eye).float().expand(100, 1, -1, -1))
    settings = replace(NOTHING, camera=True)
    seen_once = augment(batch, settings, rng).images
    assert 15 < (seen_once.amax((1, 2, 3)) == 1).sum() < 45  # few eyes get a second camera
    images = augment(replace(batch, before_camera=True), settings, rng).images[:, 0].numpy()
    assert images.max((1, 2)).min() == 1
    assert images.std(0).mean() > 0.05
    seen_px = [dark_centre_px(image, 0.05) for image in images]
    assert_allclose(np.median(seen_px, axis=0), [40, 30], atol=0.3)


@pytest.mark.parametrize(
    "change",
    [{}, {"blur_px": 2}, {"downscale": 3}, {"brightness": 0.3}, {"contrast": 0.5}, {"lines": 2}],
)
def test_each_augmentation_acts_only_when_asked(rng, change):
    images = torch.tensor(rng.random((30, 1, 64, 96), np.float32))
    batch = real_batch(images.clone())
    changed = augment(batch, replace(NOTHING, **change), rng).images
    assert torch.allclose(changed, images, atol=1e-4) != bool(change)
    assert 0 <= changed.min() < changed.max() <= 1
    assert torch.equal(batch.images, images)


def test_the_blur_is_a_gaussian_within_its_limit(rng):
    images = torch.zeros(40, 1, 64, 96)
    images[..., 30, 40] = 1
    blurred = augment(real_batch(images), replace(NOTHING, blur_px=3), rng).images[:, 0].numpy()
    blurred = blurred[blurred.max((1, 2)) < 0.99]
    assert len(blurred) > 3
    for image in blurred:
        sigma_px = np.sqrt(image.sum(0) @ (np.arange(96) - 40) ** 2)
        assert 0.89 < sigma_px < 3.01
        assert_allclose(image, cv2.GaussianBlur(images[0, 0].numpy(), (0, 0), sigma_px), atol=1e-3)
