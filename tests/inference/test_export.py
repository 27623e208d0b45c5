import json

import numpy as np
import onnx
import pytest
from footage import write_model
from numpy.testing import assert_allclose
from support import ROOT

from gazeline.geometry.mirroring import View
from gazeline.inference.export import export_model
from gazeline.inference.runtime import OnnxModel
from gazeline.models.bundle import load_model
from gazeline.models.prediction import estimate_patches
from gazeline.storage.card import SHIPPED


@pytest.mark.parametrize(
    ("name", "views"), [("hgn_uncertainty", 4), ("mtl", 2), ("initnet", 1), ("face_resnet", 2)]
)
def test_onnx_gives_what_torch_does_alone_and_in_any_batch(tmp_path, rng, name, views):
    model = OnnxModel(write_model(tmp_path, name, views=views))
    patches = rng.integers(0, 256, (5, *model.patch.shape), np.uint8)
    view = View(np.arange(5) % 2 == 0, rng.uniform(-30, 30, 5))
    together = model.estimate(patches, view)
    assert np.ptp(together.gaze_deg, axis=0).min() > 0.1
    for ours, theirs in zip(
        together, estimate_patches(load_model(tmp_path)[0], patches, view), strict=True
    ):
        assert_allclose(ours, theirs, atol=0.01)
    alone = model.estimate(patches[2:3], View(view.is_right[2:3], view.roll_deg[2:3]))
    assert_allclose(alone.gaze_deg, together.gaze_deg[2:3], atol=0.01)


def test_head_pose_is_turned_and_mirrored_with_its_eye_and_may_be_unknown(rng):
    model, network = OnnxModel(), load_model(SHIPPED)[0]
    patches = rng.integers(0, 256, (6, 64, 96), np.uint8)
    view = View(np.arange(6) % 2 == 0, rng.uniform(-30, 30, 6), rng.uniform(-10, 10, (6, 2)))
    head_deg = rng.uniform(15, 30, (6, 2))
    head_deg[:2] = np.nan
    posed_deg = model.estimate(patches, view, head_deg).gaze_deg
    assert_allclose(
        posed_deg, estimate_patches(network, patches, view, head_deg).gaze_deg, atol=0.01
    )
    changes_deg = np.abs(posed_deg - model.estimate(patches, view).gaze_deg).max(1)
    assert (changes_deg > 0.01).tolist() == [False, False, True, True, True, True]

    level = View(view.is_right, np.zeros(6))
    mirrored = model.estimate(
        patches[:, :, ::-1].copy(), View(~view.is_right, np.zeros(6)), head_deg * [1, -1]
    )
    assert_allclose(
        mirrored.gaze_deg * [1, -1], model.estimate(patches, level, head_deg).gaze_deg, atol=1e-3
    )


def test_gaze_follows_the_iris_in_both_eyes_and_a_mirror_only_negates_yaw(tmp_path, rng):
    model = OnnxModel(write_model(tmp_path, views=1))
    patches, is_right = rng.integers(0, 256, (40, 64, 96), np.uint8), np.arange(40) < 20
    found = model.estimate(patches, View(is_right, np.zeros(40)))
    left_px, up_px = (found.landmarks_px[:, 9] - found.landmarks_px[:, 0]).T
    for side in (is_right, ~is_right):
        assert np.corrcoef(found.gaze_deg[side, 1], left_px[side])[0, 1] > 0.95
        assert np.corrcoef(found.gaze_deg[side, 0], up_px[side])[0, 1] > 0.95
    mirrored = model.estimate(patches[:, :, ::-1].copy(), View(~is_right, np.zeros(40)))
    assert_allclose(mirrored.gaze_deg, found.gaze_deg * [1, -1], atol=1e-4)


def test_the_file_is_valid_repeatable_and_holds_the_card_but_no_path(exported, tmp_path):
    model = onnx.load(exported)
    onnx.checker.check_model(model, full_check=True)
    facts = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    card = json.loads(exported.with_name("model").joinpath("card.json").read_text())
    assert {key: facts[f"gazeline.{key}"] for key in card} == card
    export_model(exported.with_name("model"), tmp_path / "again.onnx")
    assert (tmp_path / "again.onnx").read_bytes() == exported.read_bytes()
    assert str(ROOT).encode() not in exported.read_bytes()
