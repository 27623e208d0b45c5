"""The fit that calibration rows, `--fit-on` and `gazeline calibrate` share."""

import itertools

import numpy as np
import pytest

from gazeline.refinement.robust_fit import leave_one_out, robust_fit

GRID_PX = np.array(list(itertools.product([200, 960, 1720], [100, 540, 980])), float)


def seen(true, gain=(1, 1), offset=(60, -40), noise=5, seed=0):
    return (true - offset) / gain + np.random.default_rng(seed).normal(0, noise, true.shape)


@pytest.mark.parametrize("gain", [(1, 1), (1.9, 1.2), (0.7, 1.5)])
@pytest.mark.parametrize("stray_px", [(500, 300), (-9999, -9999)])
def test_any_one_missed_target_is_left_out_and_shapes_nothing(gain, stray_px):
    for target in range(len(GRID_PX)):
        predicted = seen(GRID_PX, gain, seed=target)
        predicted[target] += stray_px
        fit = robust_fit(predicted, GRID_PX)
        assert np.flatnonzero(fit.left_out).tolist() == [target]
        assert fit.apply(seen(GRID_PX, gain, noise=0)) == pytest.approx(GRID_PX, abs=20)


def test_a_wild_target_is_left_out_like_a_wild_prediction():
    true = GRID_PX.copy()
    true[4] = -9999
    fit = robust_fit(seen(GRID_PX), true)
    assert np.flatnonzero(fit.left_out).tolist() == [4]


def test_ordinary_noise_leaves_no_target_out_and_is_measured():
    fits = [robust_fit(seen(GRID_PX, noise=20, seed=seed), GRID_PX) for seed in range(40)]
    assert not any(fit.left_out.any() for fit in fits)
    assert np.mean([fit.residual_variance for fit in fits]) == pytest.approx(400, rel=0.15)


def test_four_targets_give_an_offset_alone():
    corners = GRID_PX[[0, 2, 6, 8]]
    assert robust_fit(seen(corners, gain=(1.2, 1.2)), corners).gain.tolist() == [1, 1]


def test_visits_to_one_place_give_an_offset_alone():
    centre = np.tile([960.0, 540.0], (30, 1))
    fit = robust_fit(seen(centre), centre)
    assert fit.gain.tolist() == [1, 1]
    assert fit.offset == pytest.approx([60, -40], abs=3)


def test_a_single_target_tells_nothing_of_the_noise():
    fit = robust_fit(np.array([[1.0, 2.0]]), np.array([[4.0, 0.0]]))
    assert fit.offset.tolist() == [3, -2]
    assert np.isnan(fit.residual_variance).all()


def test_a_residual_under_the_callers_limit_is_kept():
    predicted = seen(GRID_PX)
    predicted[0] += (200, 0)
    assert robust_fit(predicted, GRID_PX).left_out[0]
    assert not robust_fit(predicted, GRID_PX, min_outlier=250).left_out.any()


def test_leave_one_out_never_sees_the_target_that_it_corrects():
    predicted, moved = seen(GRID_PX), GRID_PX.copy()
    moved[3] += 8
    corrected = leave_one_out(predicted, GRID_PX)
    assert corrected == pytest.approx(GRID_PX, abs=20)
    assert leave_one_out(predicted, moved)[3].tolist() == corrected[3].tolist()
