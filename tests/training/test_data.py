import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gazeline.storage.config import layout
from gazeline.storage.samples.sample import Sample
from gazeline.storage.samples.shards import write_store
from gazeline.storage.samples.store import Store
from gazeline.synthesis.labelled import SOURCE
from gazeline.training import data
from gazeline.training.augmentation import augment, random_mirror
from gazeline.training.data import Eyes, HybridBatches

CPU = torch.device("cpu")


@pytest.fixture
def stores(trained):
    return Eyes(Store(layout.SYNTHETIC), np.arange(9)), Eyes(Store(layout.SAMPLES), np.arange(50))


@pytest.mark.parametrize("with_real", [False, True])
def test_no_batch_parts_the_gazes_of_a_synthetic_person(stores, rng, with_real):
    synthetic = Eyes(stores[0].store, np.arange(40))
    batches = HybridBatches(synthetic, stores[1] if with_real else None, 14, 0.5, group_size=4)
    people = synthetic.store.eyeballs(synthetic.rows)[1].reshape(-1, 4).tolist()
    for batch in batches.epoch(rng, CPU, mixup_share=0):
        assert 4 <= batch.synthetic_count <= len(batch.images) <= 14
        assert all(radii in people for radii in batch.radius_px.reshape(-1, 4).tolist())


@pytest.mark.parametrize(("share", "synthetic"), [(0, 0), (0.2, 4), (0.99, 19)])
def test_an_epoch_has_each_real_eye_once_after_its_share_of_synthetic_ones(
    stores, rng, share, synthetic
):
    batches = list(HybridBatches(*stores, 20, share).epoch(rng, CPU, mixup_share=0))
    assert {len(batch.radius_px) for batch in batches} == {synthetic}
    seen_deg = np.concatenate([batch.gaze_deg[synthetic:, 1] for batch in batches])
    mirrored_deg = stores[1].store.gaze_deg[:50, 1] * np.tile([1, -1], 25)
    assert_allclose(np.sort(seen_deg), np.sort(mirrored_deg))


def test_the_baseline_gets_as_many_images_and_all_are_real(stores, rng):
    hybrid, real = (
        list(HybridBatches(*stores, 20, 0.4, uses).epoch(rng, CPU, 0)) for uses in (True, False)
    )
    assert [len(batch.images) for batch in real] == [len(batch.images) for batch in hybrid]
    assert not any(len(batch.radius_px) for batch in real)
    seen_deg = np.concatenate([batch.gaze_deg[:, 0] for batch in real])
    assert set(seen_deg.round(6)) == set(stores[1].store.gaze_deg[:50, 0].round(6))


@pytest.mark.parametrize("head_known", [True, False])
def test_mixup_takes_an_eye_of_like_pose_from_its_own_rows_alone(tmp_path, rng, head_known):
    # A shade for each pose and person; the last person is not among the rows.
    poses = [(0, 0), (10, 0), (0, 30)] if head_known else [(0, None), (10, None), (20, None)]
    samples = [
        Sample(np.full((64, 96), 80 * n + shade, np.uint8), str(shade), str(n), "left", pitch, 0,
               head_pitch_deg=head, head_yaw_deg=0)
        for shade in (0, 20, 70)
        for n, (pitch, head) in enumerate(poses)
    ]  # fmt: skip
    write_store(tmp_path, SOURCE, samples)
    eyes = Eyes(Store(tmp_path), np.arange(6))
    rows = np.tile(np.arange(3), 20)
    added = []
    for _ in range(8):
        images, gaze_deg, eye_shares = eyes.take_with_mixup(rows, CPU, 0.5, rng)
        assert_allclose(gaze_deg, eyes.store.gaze_deg[rows], atol=1e-9)
        added.append(255 * images.mean((1, 2, 3)).numpy() - 80 * rows)
        assert_allclose(eye_shares @ [0, 20], added[-1], atol=0.01)
    assert -0.01 < np.min(added) < 0.01
    assert 8 < np.max(added) < 10.01


def test_each_real_eye_has_its_own_kappa_and_synthetic_ones_none(stores, rng):
    real = Eyes(stores[1].store, np.array([0, 1, 2, 3, 24, 26]))  # two eyes, and another's left
    batch = next(HybridBatches(stores[0], real, 8, 0.25).epoch(rng, CPU, mixup_share=0))
    offsets_deg = torch.tensor([[1.0, 0], [2, 0], [6, 0]])
    kappa_deg = batch.kappa_deg(torch.tensor([10.0, 0]), offsets_deg)[:, 0].numpy()
    by_pitch = dict(zip(batch.gaze_deg[2:, 0].round(6), kappa_deg[2:], strict=True))
    pitches_deg = real.store.gaze_deg[[0, 2, 24, 26], 0].round(6)
    assert kappa_deg[:2].tolist() == [10, 10]
    assert sorted(kappa_deg[2:]) == [8, 8, 9, 9, 13, 13]
    assert [by_pitch[pitch] == 13 for pitch in pitches_deg] == [False, False, True, True]


def test_eyes_kept_on_the_device_are_the_same_eyes(stores, monkeypatch):
    store, rows = stores[1].store, np.array([31, 4, 9])
    mapped, _ = Eyes(store, np.arange(3, 40)).take(rows, CPU)
    monkeypatch.setattr(data, "_room_bytes", lambda device: 2**30)
    resident = Eyes(store, np.arange(3, 40))
    resident.take(rows, CPU)
    store.patches = None
    assert torch.equal(resident.take(rows, CPU)[0], mapped)


def test_batches_are_made_on_their_device_and_read_nothing_back(stores, trained, rng):
    """Torch's meta device has no values, and refuses to be mixed with the CPU, as a GPU does."""
    device = torch.device("meta")
    clean = next(HybridBatches(*stores, 50, 0.2).epoch(rng, device, mixup_share=0.5))
    batch = random_mirror(augment(clean, trained.augment, rng), rng)
    labels = [part for part in vars(batch.targets()).values() if torch.is_tensor(part)]
    assert {part.device for part in (batch.images, *labels)} == {device}


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.04, 4), (0.4, 24), (0.999, 60)])
def test_a_small_synthetic_share_is_not_rounded_away(stores, share, count):
    assert HybridBatches(*stores, 64, share, group_size=4).synthetic_count == count
