"""A video's table is refined in the normalised frame, and a model shows only its own set-up."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, gaze_log

from gazeline.geometry.angles import angular_error_deg, to_angles
from gazeline.geometry.camera import Camera, rotation_matrix
from gazeline.geometry.normalisation import Normalisation, head_angles_deg, head_roll_deg
from gazeline.geometry.screen import Screen, point_px
from gazeline.refinement.default_method.reference import Reference
from gazeline.refinement.job import RefinementJob
from gazeline.refinement.refine import refine
from gazeline.refinement.refiner import Method
from gazeline.storage.tables.columns import ANGLES, PIXELS, SCREEN, SCREEN_MM, named

ORIGIN = ["origin_x_mm", "origin_y_mm", "origin_z_mm"]
TILTED = Screen(
    np.array([1920.0, 1080]),
    np.array([530.0, 298]),
    rotation_matrix(np.array([0.2, 0, 0])) @ np.diag([-1.0, 1, -1]),
    np.array([250.0, 25, 30]),
)
OTHERS = gaze_log(12, seed=2).filter(eye="left").with_columns(person="other " + pl.col("person"))


def video(rng, *, moves=True):
    """Return the table of a rolled face far off the axis, whose gaze has a bias, and its truth."""
    rows, true_deg = [], []
    for label_deg in rng.normal([-8, 0], [4, 8], (300, 2)):
        origin_mm = np.array([120.0, -60, 500]) + moves * rng.normal(0, 15, 3)
        head = rotation_matrix(np.array([0.1, -0.2, 0.4]) + moves * rng.normal(0, 0.05, 3))
        view = Normalisation.of(Camera.guessed(1280, 720), origin_mm, head)
        gaze_deg = to_angles(view.direction(label_deg + np.array([3, -4])))
        gaze_px = point_px(TILTED.projection(origin_mm), gaze_deg)
        pose = [*origin_mm, *head_angles_deg(head), head_roll_deg(head)]
        rows.append([*gaze_deg, *gaze_px, *pose, *TILTED.size_px, *TILTED.size_mm])
        true_deg.append(to_angles(view.direction(label_deg)))
    names = [*ANGLES, *PIXELS, *ORIGIN, *named("head_"), "head_roll_deg", *SCREEN, *SCREEN_MM]
    table = pl.DataFrame(rows, names, orient="row").with_columns(person=pl.lit("ann"))
    return table, np.array(true_deg)


def assert_points_agree(table):
    projections = TILTED.projection(table.select(ORIGIN).to_numpy())
    wanted_px = point_px(projections, table.select(named("refined_")).to_numpy())
    assert_allclose(table.select(named("refined_", PIXELS)), wanted_px, atol=0.1)
    assert (table["refined_x_px"] - table["x_px"]).abs().min() > 20


@pytest.mark.parametrize("moves", [False, True])
def test_a_face_off_the_axis_loses_its_bias_and_keeps_its_place(rng, tmp_path, moves):
    table, true_deg = video(rng, moves=moves)
    table.write_csv(tmp_path / "gaze.csv")
    result = refine(tmp_path / "gaze.csv", OTHERS).table.cast(dict.fromkeys(ORIGIN, pl.Float64))
    assert angular_error_deg(result.select(named("refined_")).to_numpy(), true_deg).mean() < 1
    assert_points_agree(result)


def test_points_that_are_refined_on_the_screen_give_their_directions(rng):
    table = video(rng)[0].with_columns(
        true_x_px=pl.col("x_px") + 90, true_y_px="y_px", calibration=pl.int_range(pl.len()) < 9
    )
    assert_points_agree(refine(table).table)


@pytest.mark.parametrize(
    ("columns", "is_left_alone"),
    [
        ({"calibrated": True}, True),
        ({"calibrated": False}, False),
        # The first release wrote only `raw_…`, whether for a profile or for smoothing.
        ({"raw_yaw_deg": pl.col("yaw_deg") + 2}, True),
        ({"raw_yaw_deg": pl.col("yaw_deg") + (pl.int_range(pl.len()) > 0)}, False),
    ],
)
def test_points_that_a_profile_has_calibrated_are_not_centred_again(rng, columns, is_left_alone):
    result = refine(video(rng)[0].with_columns(**columns), OTHERS)
    assert result.table["refined_yaw_deg"].equals(result.table["yaw_deg"]) == is_left_alone
    assert ("by a profile" in result.people["reason"][0]) == is_left_alone


@pytest.mark.parametrize("reference", [None, ROOT / "tests/compatibility/stored/model"])
def test_one_face_with_no_evidence_comes_back_as_it_was_with_advice(rng, reference):
    result = refine(video(rng)[0].drop("^.*_px$"), reference)
    assert_array_equal(result.table.select(named("refined_")), result.table.select(ANGLES))
    assert "gazeline calibrate" in result.remarks[-1]


@pytest.mark.parametrize(("camera_deg", "is_same_setup"), [(0, True), (12, False)])
def test_a_models_reference_never_says_where_people_at_another_camera_look(
    camera_deg, is_same_setup
):
    reference = RefinementJob(OTHERS.clear(), OTHERS).references.of(None, online=False)
    on_card = Reference.model_validate(json.loads(json.dumps(reference.model_dump(mode="json"))))
    table = gaze_log(15).filter(eye="left").with_columns(pl.col("^.*pitch_deg$") + camera_deg)
    job = RefinementJob(table, on_card)
    errors_deg = job.log.samples.points - job.log.samples.truth
    after_deg = errors_deg + job.refine(Method()).shifts
    assert job.references.is_models_setup == is_same_setup
    assert np.abs(after_deg).mean() < 0.6 * np.abs(errors_deg).mean()


def test_the_shipped_model_is_no_reference_and_says_so(rng):
    table = video(rng)[0]
    result = refine(table, "shipped")
    assert result.table.equals(refine(table).table)
    assert "--reference had no effect" in result.remarks[-1]
