import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import gaze_log

from gazeline.evaluation.scores import mean_over_people, row_errors
from gazeline.refinement.field import Field
from gazeline.refinement.self_calibration import self_calibrated
from gazeline.refinement.shrinkage import Reference, with_default_correction
from gazeline.refinement.validity import with_validity
from gazeline.storage.tables import ANGLES, named, read_table

FIELD = Field(low_deg=(-12, -8), high_deg=(-4, 8), mean_deg=(-8, 1))


def refine(table, others, settings):
    reference = Reference.fit(others, others)
    return with_default_correction(with_validity(table, reference.field, 3, 1), reference, settings)


def errors(table):
    return mean_over_people(row_errors(table, {"initial": "", "refined": "refined_"}))


def test_validity_and_eq_2_match_a_literal_reading(rng):
    table = gaze_log(people=3, frames=40).filter(eye="left")
    table = table.with_columns(pl.col("yaw_deg") + 60 * (rng.uniform(size=120) < 0.05))
    result = with_validity(table, FIELD, 3, 1).with_columns(
        self_calibrated(FIELD, pl.col("valid"), "sc_")
    )
    assert 0 < (~result["valid"]).sum() < 12
    for history in result.partition_by("person"):
        points = history.select(ANGLES).to_numpy()
        valid = []
        for row, point in enumerate(points):
            others = np.delete(points, row, axis=0)
            inside = (np.abs(point - [-8, 0]) <= [5, 9]).all()
            valid.append(inside or (np.abs(point - others.mean(0)) < 3 * others.std(0)).all())
        assert history["valid"].to_list() == valid
        for row, point in enumerate(points):
            trusted = np.delete(points, row, axis=0)[np.delete(valid, row)]
            wanted = point - (trusted.mean(0) - FIELD.mean_deg)
            assert_allclose(history.select(named("sc_")).row(row), wanted)


def test_one_wild_eye_marks_its_frame_and_says_why():
    wild = (pl.col("image") == "7") & (pl.col("eye") == "left")
    table = gaze_log(people=1).with_columns(pl.col("pitch_deg") - 50 * wild)
    frame = with_validity(table, FIELD, 5, 1).filter(~pl.col("valid"))
    assert frame["image"].to_list() == ["7", "7"]
    assert [note[:13] for note in frame["note"]] == ["outside the f", "the other eye"]


def test_a_lone_sample_stays_where_it_is():
    table = with_validity(gaze_log(1, 1), FIELD, 3, 1)
    moved = table.select(self_calibrated(FIELD, pl.col("valid"), ""))
    assert moved.equals(table.select(ANGLES))


def test_bias_is_removed_when_people_look_alike(params):
    result = errors(refine(gaze_log(seed=1), gaze_log(seed=2), params.calibrate))
    assert result["initial"] > 3
    assert result["refined"] < 1.1


def test_little_is_removed_when_people_really_look_elsewhere(params):
    table, others = (gaze_log(20, bias_deg=1, habit_deg=6, seed=seed) for seed in (1, 2))
    result = errors(refine(table, others, params.calibrate))
    assert result["refined"] < 1.02 * result["initial"]


@pytest.mark.parametrize(
    ("kept", "note"),
    [
        (pl.col("time_s") < 1, "too few trusted samples"),
        ((pl.col("true_pitch_deg") > -8) & (pl.col("true_yaw_deg") > 0), "covers much less"),
    ],
)
def test_a_short_or_narrow_history_is_held_back(params, kept, note):
    result = refine(gaze_log(2, 600).filter(kept), gaze_log(seed=2), params.calibrate)
    assert_allclose(result.select(named("refined_")), result.select(ANGLES))
    assert result["note"].str.contains(note).fill_null(False).all()


def test_a_real_trackers_error_falls(shared, params):
    table = read_table(shared / "predictions/mpiigaze-eye.csv").with_columns(
        session=None, time_s=None
    )
    people = [pl.col("person") == person for person in table["person"].unique()]
    result = errors(
        pl.concat(refine(table.filter(p), table.remove(p), params.calibrate) for p in people)
    )
    assert result["initial"] == pytest.approx(5.73, abs=0.005)
    assert result["refined"] < 5
