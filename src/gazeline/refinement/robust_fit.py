"""Fit a gain and an offset to a few targets, and leave out those that the person missed.

Calibration rows, `--fit-on` and `gazeline calibrate` all use this fit. A target is one
observation, so the caller reduces the frames of each to one point, such as their median.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gazeline.geometry.angles import Floats

_GAIN_SD = 0.15  # how far from 1 a gain is expected to be, before the targets are seen
_GAIN_LIMITS = (0.5, 2.0)  # a model that meets another camera often sees half of a movement
_MIN_TARGETS_FOR_GAIN = 5
_MAX_DEGREES_OF_FREEDOM = 25  # the errors at more targets than this are not independent

# A target is missed if its residual is several times the median one, and is not small beside the
# distances between the targets.
_OUTLIER_MEDIANS = 3
_OUTLIER_SHARE_OF_DISTANCE = 0.1

_MAX_TARGETS_PAIRED = 100  # bounds the number of pairs from which the fit starts


@dataclass(frozen=True)
class RobustFit:
    """The corrected point is `gain * predicted + offset`, with each axis fitted by itself."""

    gain: Floats  # (2,)
    offset: Floats  # (2,)
    left_out: NDArray[np.bool_]  # (N,): whether each target was missed, and so shaped nothing
    residual_variance: Floats  # (2,): of one target about the line; NaN with a single target

    def apply(self, predicted: Floats) -> Floats:
        """Correct (..., 2) points."""
        return self.gain * predicted + self.offset


def robust_fit(predicted: Floats, true: Floats, *, min_outlier: float = 0.0) -> RobustFit:
    """Fit the correction that takes `predicted` to `true`.

    Fewer than five targets give an offset alone, as does an axis on which they do not differ.

    Args:
        predicted: (N, 2) points, one for each of at least one target. All must be finite.
        true: The (N, 2) targets, in the same unit, which may be any.
        min_outlier: A residual of at most this length never leaves a target out.
    """
    first, second = _pairs(len(true))
    distances = np.linalg.norm(true[first] - true[second], axis=1)
    if len(distances) > 0:
        min_outlier = max(min_outlier, _OUTLIER_SHARE_OF_DISTANCE * float(np.median(distances)))

    # Least squares would be drawn toward a missed target, so medians find those first.
    gains: list[Floats] = [np.ones(2)]
    if len(true) >= _MIN_TARGETS_FOR_GAIN:
        gains.append(_median_gain(predicted[first] - predicted[second], true[first] - true[second]))
    starts = []
    for gain in gains:
        errors = true - gain * predicted
        starts.append(np.linalg.norm(errors - np.median(errors, axis=0), axis=1))
    rough = _least_squares(predicted, true, _is_missed(min(starts, key=np.median), min_outlier))

    residuals = np.linalg.norm(rough.apply(predicted) - true, axis=1)
    return _least_squares(predicted, true, _is_missed(residuals, min_outlier))


def leave_one_out(predicted: Floats, true: Floats, *, min_outlier: float = 0.0) -> Floats:
    """Correct each of (N, 2) predictions with a `robust_fit` that saw only the other targets.

    A single target has no others, and is returned as it is.
    """
    corrected = np.array(predicted, float)
    if len(true) > 1:
        for target in range(len(true)):
            others = np.arange(len(true)) != target
            fit = robust_fit(predicted[others], true[others], min_outlier=min_outlier)
            corrected[target] = fit.apply(predicted[target])
    return corrected


def _pairs(count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the two ends of every pair among evenly spaced targets."""
    chosen = np.linspace(0, count - 1, min(count, _MAX_TARGETS_PAIRED)).round().astype(np.intp)
    first, second = np.triu_indices(len(chosen), 1)
    return chosen[first], chosen[second]


def _median_gain(predicted_steps: Floats, true_steps: Floats) -> Floats:
    """Return the Theil-Sen gain, from the (P, 2) steps between pairs of targets."""
    gain = np.ones(2)
    for axis in range(2):
        lengths = np.abs(true_steps[:, axis])
        if lengths.any():
            # Between two targets in one row of a grid, the predicted step is only noise.
            is_long = lengths >= np.median(lengths[lengths > 0]) / 2
            seen_share = np.median(predicted_steps[is_long, axis] / true_steps[is_long, axis])
            gain[axis] = 1 / np.clip(seen_share, 1 / _GAIN_LIMITS[1], 1 / _GAIN_LIMITS[0])
    return gain


def _is_missed(residuals: Floats, min_outlier: float) -> NDArray[np.bool_]:
    limit = max(_OUTLIER_MEDIANS * float(np.median(residuals)), min_outlier)
    return (residuals > limit) & ~np.isclose(residuals, 0)


def _least_squares(predicted: Floats, true: Floats, left_out: NDArray[np.bool_]) -> RobustFit:
    """Regress the targets that are kept on their predictions, with the gain shrunk toward 1."""
    predicted, true = predicted[~left_out], true[~left_out]
    count = len(true)
    centred = predicted - predicted.mean(0)
    errors = true - predicted
    errors = errors - errors.mean(0)
    variance = (centred**2).mean(0)

    # At a single place all variance is noise, and a gain would draw every point onto it.
    has_gain = (true.var(0) > variance * _GAIN_LIMITS[0] ** 2) & (variance > 0)
    has_gain &= count >= _MIN_TARGETS_FOR_GAIN
    variance = np.where(has_gain, variance, 1)
    covariance = np.where(has_gain, (centred * errors).mean(0), 0)
    noise_variance = np.maximum(errors.var(0) - covariance**2 / variance, 0)
    degrees_of_freedom = np.clip(count - 2, 1, _MAX_DEGREES_OF_FREEDOM)
    slope = covariance / (variance + noise_variance / degrees_of_freedom / _GAIN_SD**2)
    gain = np.clip(1 + slope, *_GAIN_LIMITS)

    offset = true.mean(0) - gain * predicted.mean(0)
    residual_variance = np.full(2, np.nan)
    if count > 1:
        squares = ((gain * predicted + offset - true) ** 2).sum(0)
        residual_variance = squares / (count - 1 - has_gain)
    return RobustFit(gain, offset, left_out, residual_variance)
