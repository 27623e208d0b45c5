import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import dark_centre_px

from gazeline.geometry.eyeball import landmarks_px
from gazeline.models.reconstruction import reconstruct_deg
from gazeline.storage import layout
from gazeline.storage.settings import Augment
from gazeline.storage.store import Store
from gazeline.training.augment import augment
from gazeline.training.batches import Batch, Eyes, HybridBatches


@pytest.mark.usefixtures("prepared")
@pytest.mark.parametrize(("share", "synthetic"), [(0, 0), (0.2, 4), (0.99, 19)])
def test_an_epoch_has_each_real_eye_once_after_its_share_of_synthetic_ones(rng, share, synthetic):
    real, rendered = (
        Eyes(Store(layout.SAMPLES), np.arange(50)),
        Eyes(Store(layout.SYNTHETIC), np.arange(9)),
    )
    batches = list(HybridBatches(rendered, real, 20, share).epoch(rng))
    assert {len(batch.radius_px) for batch in batches} == {synthetic}
    seen_deg = np.concatenate([batch.gaze_deg[synthetic:, 1] for batch in batches])
    mirrored_deg = real.store.gaze_deg[:50, 1] * np.tile([1, -1], 25)
    assert_allclose(np.sort(seen_deg), np.sort(mirrored_deg))


def test_labels_move_with_the_image(rng):
    gaze_deg = rng.uniform(-20, 20, (30, 2))
    points_px = np.array([landmarks_px(gaze, [47, 32], 28, 15) for gaze in gaze_deg])
    rows, columns = np.mgrid[:64, :96]
    patches = [255 * (np.hypot(columns - x, rows - y) > 6) for x, y in points_px[:, 0]]
    batch = Batch(np.array(patches, np.uint8), gaze_deg, points_px, np.full(30, 28.0))

    moved = augment(batch, Augment(6, 0.2, 30, 1, 2, 0, 0, 0), rng)
    assert np.abs(moved.gaze_deg - gaze_deg).max() > 5
    seen_px = [dark_centre_px(patch, 128) for patch in moved.patches]
    assert_allclose(seen_px, moved.landmarks_px[:, 0], atol=0.35)
    labels = map(torch.tensor, (moved.landmarks_px, moved.radius_px))
    assert_allclose(reconstruct_deg(*labels), moved.gaze_deg, atol=1e-6)


@pytest.mark.parametrize(
    "change",
    [{}, {"blur_px": 2}, {"downscale": 3}, {"brightness": 0.3}, {"contrast": 0.5}, {"lines": 2}],
)
def test_each_augmentation_acts_only_when_asked(rng, change):
    patches = rng.integers(0, 256, (30, 64, 96), np.uint8)
    batch = Batch(patches.copy(), np.zeros((30, 2)), np.zeros((0, 10, 2)), np.zeros(0))
    nothing = vars(Augment(0, 0, 0, 0, 1, 0, 0, 0))
    assert (augment(batch, Augment(**nothing | change), rng).patches != patches).any() == bool(
        change
    )
    assert (batch.patches == patches).all()
