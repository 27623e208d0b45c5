"""Correct a person from their own calibration rows, in place of any label-free correction."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import TINY, unwrap
from gazeline.refinement.gaze_log import EYES, Flags, Samples, Unit
from gazeline.refinement.outcome import Outcome, Reason
from gazeline.refinement.state import RunningSums

_SLOPE_PRIOR_SD = 0.15  # how far from 1 a gain is expected to be
_MAX_SLOPE = 0.5
_MIN_ROWS_FOR_SLOPE = 5
_MAX_TARGETS = 25  # more rows than this repeat their targets, and their errors
_MIN_TRUE_VARIANCE_SHARE = 0.5  # of the predictions' variance
_ORIGIN = "calibration origin"


def apply_calibration_rows(
    outcome: Outcome, samples: Samples, unit: Unit, sums: RunningSums
) -> Outcome:
    """Replace the shifts of each eye that has calibration rows, with an offset and a cautious gain.

    A session is fitted on its own calibration rows, or else on all of that eye's.
    """
    counted = samples.calibrates & samples.usable & np.isfinite(samples.truth).all(1)
    if counted.any():
        sums.sums.setdefault(_ORIGIN, samples.truth[counted.argmax()].copy())
    if _ORIGIN not in sums.sums:
        return outcome
    origin = sums.sums[_ORIGIN]  # the first target, about which every yaw is unwrapped
    points = unwrap(samples.points, origin, unit)
    prediction = points - origin
    residual = unwrap(samples.truth, points, unit) - points

    terms = line_terms(counted, prediction, residual)
    eye_sessions, terms, to_rows = sums.condense(samples.eye_session, terms)
    of_eye = sums.add("calibration eye", eye_sessions % len(EYES), terms)
    of_session = sums.add("calibration session", eye_sessions, terms)
    summed_terms = np.where(of_session[:, :1] > 0, of_session, of_eye)
    slope, offset = fitted_line(summed_terms, _MAX_SLOPE)

    shifts = offset[to_rows] + slope[to_rows] * prediction
    is_calibrated = (summed_terms[:, 0] > 0)[to_rows]
    return Outcome(
        np.where(is_calibrated[:, None], shifts, outcome.shifts),
        outcome.distrust,
        np.where(is_calibrated, np.uint8(Reason.NONE), outcome.hold),
    )


def line_terms(counted: Flags, prediction: Floats, residual: Floats) -> Floats:
    """Return the (N, 12) terms whose sums `fitted_line` takes. Rows not `counted` get zeros.

    `prediction` and `residual` are (N, 2), and a residual is the truth less the prediction.
    """
    prediction = np.where(counted[:, None], prediction, 0)
    residual = np.where(counted[:, None], residual, 0)
    ones = np.repeat(counted[:, None], 2, 1)
    return np.hstack(
        [ones, prediction, residual, prediction**2, prediction * residual, residual**2]
    )


def fitted_line(summed_terms: Floats, max_slope: float) -> tuple[Floats, Floats]:
    """Regress the residual on the prediction, on each axis, with the slope shrunk toward 0.

    Args:
        summed_terms: (K, 12) sums of `line_terms`, for K separate fits.
        max_slope: The upper limit of the slope. The gain is 1 plus the slope.

    Returns:
        The (K, 2) slopes and the (K, 2) offsets.
    """
    count = summed_terms[:, :2]
    means = [sums / np.maximum(count, 1) for sums in np.hsplit(summed_terms[:, 2:], 5)]
    prediction, residual, prediction_square, product, residual_square = means

    variance = prediction_square - prediction**2 + TINY
    covariance = product - prediction * residual
    residual_variance = residual_square - residual**2
    noise_variance = np.maximum(residual_variance - covariance**2 / variance, 0)
    degrees_of_freedom = np.clip(count - 2, 1, _MAX_TARGETS)
    slope = covariance / (variance + noise_variance / degrees_of_freedom / _SLOPE_PRIOR_SD**2)

    # At a single target all variance is noise, and a gain would draw every point onto it.
    true_variance = variance + 2 * covariance + residual_variance
    has_several_targets = true_variance > _MIN_TRUE_VARIANCE_SHARE * variance
    has_slope = has_several_targets & (count >= _MIN_ROWS_FOR_SLOPE)
    slope = np.where(has_slope, np.clip(slope, -_MAX_SLOPE, max_slope), 0)
    return slope, residual - slope * prediction
