"""Files that the first release wrote still open, and give the answers that it gave."""

import hashlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from gazeline.evaluation.table import evaluate_table
from gazeline.files import read_json
from gazeline.inference.dataset import predict_dataset
from gazeline.inference.export import export_model
from gazeline.inference.profile import Profile
from gazeline.inference.runtime import OnnxModel
from gazeline.refinement.stream import Stream
from gazeline.storage.samples.store import Store

STORED = Path(__file__).with_name("stored")
ANSWERS = read_json(STORED / "answers.json")
ANGLES = ["pitch_deg", "yaw_deg", "sigma_pitch_deg", "sigma_yaw_deg"]


@pytest.mark.parametrize("model", ["model", "model.onnx"])
def test_a_model_gives_its_answers_within_a_hundredth_of_a_degree(model):
    then = pl.read_parquet(STORED / "gaze.parquet")
    now = predict_dataset(STORED / "crops", STORED / model, "table")
    assert then["yaw_deg"].std() > 1  # or any constant answer would pass
    assert_allclose(now.select(ANGLES), then.select(ANGLES), rtol=0, atol=0.01)


def test_a_profile_keeps_its_corrections_and_still_belongs_to_its_model(tmp_path):
    profile = Profile.load(STORED / "profile.json")
    # The simulated left eye was read as [0.7, 1.1] × its gaze + [3°, 4°].
    left = profile.corrections["left"]
    assert_allclose(left.gain, [1 / 0.7, 1 / 1.1], atol=1e-6)
    assert_allclose(left.offset_deg, [-3 / 0.7, -4 / 1.1], atol=1e-6)
    assert_allclose(profile.rig.screen().size_mm, [520, 292])
    export_model(STORED / "model", tmp_path / "again.onnx")
    for model in (STORED / "model.onnx", tmp_path / "again.onnx"):
        assert OnnxModel(model).digest == profile.model


def test_a_stream_goes_on_where_it_was_saved():
    stream, then = Stream.load(STORED / "stream.json"), ANSWERS["stream"]
    refined_deg = [stream.push(point_deg, eye="left").point for point_deg in then["points_deg"]]
    assert np.abs(np.subtract(then["refined_deg"], then["points_deg"])).max() > 5
    assert_allclose(refined_deg, then["refined_deg"], rtol=0, atol=0.01)


def test_a_sample_store_has_its_patches_and_labels():
    store, then = Store(STORED / "store"), ANSWERS["store"]
    patches = store.patches(np.arange(len(store)))
    assert hashlib.sha256(patches.tobytes()).hexdigest() == then["patches_sha256"]
    assert store.gaze_deg.tolist() == then["gaze_deg"]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "xlsx"])
def test_a_table_has_its_scores(suffix):
    now, then = evaluate_table(STORED / f"gaze.{suffix}"), ANSWERS["scores"]
    assert [row["person"] for row in now["per_person"]] == ["000", "001"]
    for key in ("samples", "error_deg", "both_eyes_error_deg"):
        assert now[key] == pytest.approx(then[key])
