import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import dark_centre_px

from gazeline.geometry.patch import Crop, cut_patch


@pytest.mark.parametrize("px_per_mm", [1.6, 2.56, 6, 20])
def test_a_spot_lands_where_the_crop_says_and_has_the_physical_size(px_per_mm, rng):
    for _ in range(5):
        crop = Crop(tuple(rng.uniform(480, 520, 2)), px_per_mm, rng.uniform(-30, 30))
        spot_px = crop.centre_px + rng.uniform(-4, 4, 2) * px_per_mm
        rows, columns = np.mgrid[:1000, :1000]
        outside = np.hypot(columns - spot_px[0], rows - spot_px[1]) > 5 * px_per_mm
        patch = cut_patch(255 * outside.astype(np.uint8), crop)
        assert patch.shape == (64, 96)
        assert_allclose(dark_centre_px(patch, 4), crop.to_patch(spot_px), atol=0.4)
        assert np.sqrt((patch < 4).sum() / np.pi) == pytest.approx(5 * 2.56, abs=1)


def test_the_roll_levels_a_tilted_line():
    crop = Crop((100, 100), 2.56, roll_deg=-np.degrees(np.arctan2(10, 40)))
    left, right = crop.to_patch([[80, 95], [120, 105]])
    assert left[1] == pytest.approx(right[1])


def test_fine_detail_in_a_large_source_does_not_alias(rng):
    ramp = np.tile(np.linspace(100, 150, 1000), (1000, 1))
    image = (ramp + rng.choice([-40, 40], ramp.shape)).astype(np.uint8)
    patch = cut_patch(image, Crop((500, 500), 25))
    assert np.corrcoef(patch.ravel(), np.tile(np.arange(96), 64))[0, 1] > 0.9


def test_patches_are_equalised(rng):
    dim = cv2.GaussianBlur(rng.integers(20, 120, (64, 96), np.uint8), (3, 3), 0)
    patch = cut_patch(dim, Crop((47.5, 31.5), 2.56))
    assert_allclose(np.quantile(patch, [0.25, 0.5, 0.75]), [64, 128, 191], atol=10)
