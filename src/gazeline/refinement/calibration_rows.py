"""Correct a person from their own calibration rows, in place of any label-free correction."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import TINY, Unit, unwrap
from gazeline.refinement.gaze_log import EYES, Flags, Samples
from gazeline.refinement.outcome import Outcome, Reason
from gazeline.refinement.tally import RunningSums

_GAIN_DOUBT = 0.15  # how far from 1 a gain is expected to be
_MAX_GAIN_CHANGE = 0.5
_MIN_ROWS_FOR_GAIN = 5
_MAX_TARGETS = 25  # more rows than this repeat their targets, and their errors
_MIN_SIGNAL_SHARE = 0.5
_ORIGIN = "calibration origin"


def calibrated(outcome: Outcome, samples: Samples, unit: Unit, tally: RunningSums) -> Outcome:
    """An offset and a cautious gain on each axis, from the session's rows or else the eye's."""
    counted = samples.calibrates & samples.usable & np.isfinite(samples.truth).all(1)
    if counted.any():
        tally.sums.setdefault(_ORIGIN, samples.truth[counted.argmax()].copy())
    if _ORIGIN not in tally.sums:
        return outcome
    points = unwrap(samples.points, tally.sums[_ORIGIN], unit)
    guess, miss = points - tally.sums[_ORIGIN], unwrap(samples.truth, points, unit) - points
    cells, values, back = tally.condense(samples.cell, line_terms(counted, guess, miss))
    of_eye = tally.add("calibration eye", cells % len(EYES), values)
    of_session = tally.add("calibration session", cells, values)
    sums = np.where(of_session[:, :1], of_session, of_eye)
    slope, offset = fitted_line(sums, _MAX_GAIN_CHANGE)
    moves, known = offset[back] + slope[back] * guess, (sums[:, 0] > 0)[back]
    return Outcome(
        np.where(known[:, None], moves, outcome.moves),
        outcome.distrust,
        np.where(known, np.uint8(Reason.NONE), outcome.hold),
    )


def line_terms(counted: Flags, guess: Floats, miss: Floats) -> Floats:
    """(N, 12), from (N, 2) predictions and what they miss the truth by."""
    guess, miss = np.where(counted[:, None], [guess, miss], 0)
    ones = np.repeat(counted[:, None], 2, 1)
    return np.hstack([ones, guess, miss, guess**2, guess * miss, miss**2])


def fitted_line(summed_terms: Floats, max_slope: float) -> tuple[Floats, Floats]:
    """The (K, 2) slopes and offsets of the miss against the prediction."""
    count, *sums = np.hsplit(summed_terms, 6)
    guess, miss, guess_square, product, miss_square = (x / np.maximum(count, 1) for x in sums)

    variance, shared = guess_square - guess**2 + TINY, product - guess * miss
    miss_variance = miss_square - miss**2
    noise = np.maximum(miss_variance - shared**2 / variance, 0)
    freedom = np.clip(count - 2, 1, _MAX_TARGETS)
    slope = shared / (variance + noise / freedom / _GAIN_DOUBT**2)
    # At a single target all spread is noise, and a gain would draw every point onto it.
    spans = variance + 2 * shared + miss_variance > _MIN_SIGNAL_SHARE * variance
    slope = np.clip(slope, -_MAX_GAIN_CHANGE, max_slope) * spans
    slope *= count >= _MIN_ROWS_FOR_GAIN
    return slope, miss - slope * guess
