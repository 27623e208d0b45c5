"""Calibration rows and `--fit-on`, which count each visit to a target once."""

import itertools

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from gazeline.refinement.refine import refine

GRID_PX = np.array(list(itertools.product([480, 960, 1440], [270, 540, 810])), float)
BIAS_PX = np.array([80.0, -50.0])
ONLINE = pytest.mark.parametrize("online", [False, True])


def calibrated_log(rng, rows_each=1):
    """Return the nine targets as calibration rows, and then once more as ordinary rows."""
    true_px = np.vstack([np.repeat(GRID_PX, rows_each, axis=0), GRID_PX])
    points_px = rng.normal(0.9 * true_px + BIAS_PX, 4)
    table = pl.DataFrame(
        np.hstack([points_px, true_px]), ["x_px", "y_px", "true_x_px", "true_y_px"]
    )
    return table.with_columns(
        person=pl.lit("ann"), calibration=pl.int_range(pl.len()) < 9 * rows_each
    )


def last_points_px(result):
    return result.table.select("refined_x_px", "refined_y_px").to_numpy()[-9:]


@ONLINE
def test_a_missed_target_is_left_out_and_named_however_long_it_was(rng, online):
    table = calibrated_log(rng, 3)
    missed = table[[0] * 200].with_columns(pl.col("x_px") + 600)
    result = refine(pl.concat([missed, table[3:]]), online=online)
    assert_allclose(last_points_px(result), GRID_PX, atol=15)
    assert "ann seems to have missed a target, which was left out: (480, 270)." in result.remarks


@ONLINE
def test_an_invalid_calibration_row_shapes_nothing(rng, online):
    table = calibrated_log(rng).with_columns(valid=True)
    wild = table[[0] * 30].with_columns(x_px=5000.0, valid=False)
    with_it, without = (refine(each, online=online) for each in (pl.concat([wild, table]), table))
    assert_allclose(last_points_px(with_it), last_points_px(without))
    assert "30 marked so in the input" in with_it.remarks[-1]


def test_the_summary_has_the_gain_and_only_the_assumption_that_was_used(rng):
    result = refine(calibrated_log(rng), screen_px=(1920, 1080))
    assert result.people.select("gain_x", "gain_y").row(0) == pytest.approx([1 / 0.9] * 2, abs=0.02)
    assert result.remarks == ["Calibration rows were used, as if people looked at their targets."]


@pytest.mark.parametrize(("visits", "share"), [(1, 1 / 2), (9, 9 / 10)])
def test_a_cross_is_trusted_by_its_visits_and_not_by_its_rows(rng, visits, share):
    trial_px = np.vstack([np.tile([960, 540], (50, 1)), GRID_PX[:1]])
    table = pl.DataFrame(np.tile(trial_px, (visits, 1)) + BIAS_PX, ["x_px", "y_px"])
    table = table.with_columns(person=pl.lit("ann"), cross=pl.int_range(pl.len()) % 51 < 50)
    result = refine(table, screen_px=(1920, 1080), fit_on=("cross", "true"))
    assert_allclose(result.people.select("shift_x_px", "shift_y_px").row(0), -share * BIAS_PX)


@pytest.mark.parametrize(("is_bias", "least", "most"), [(True, 0.9, 1), (False, 0, 0.1)])
def test_a_cohort_shows_whether_an_offset_at_the_cross_lasts(rng, is_bias, least, most):
    offsets_px = rng.normal(0, 60, (30, 1, 2))
    offsets_px -= offsets_px.mean(0)
    points_px = np.concatenate([offsets_px + GRID_PX[4], is_bias * offsets_px + GRID_PX], 1)
    table = pl.DataFrame(rng.normal(points_px, 5).reshape(-1, 2), ["x_px", "y_px"]).with_columns(
        person=pl.int_range(pl.len()) // 10, cross=pl.int_range(pl.len()) % 10 == 0
    )
    people = refine(table, screen_px=(1920, 1080), fit_on=("cross", "true")).people
    share = np.linalg.norm(people.select("shift_x_px", "shift_y_px")) / np.linalg.norm(offsets_px)
    assert least <= share <= most + 0.02
