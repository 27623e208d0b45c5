"""Describe one person by a few statistics, on which references can be fitted quickly."""

from dataclasses import dataclass

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import TINY, GazeRange, gaze_range, unwrap, unwrap_about_mean
from gazeline.refinement.gaze_log import EYES, Codes, Flags, Samples, Unit
from gazeline.refinement.state import group_sums
from gazeline.storage.samples.store import subsample

_OUTLIER_SDS = 4.5
_BLOCKS = 4
_MIN_SAMPLES = 3
_MAX_SAMPLES = 1_000_000
_UNKNOWN = np.full(2, np.nan)


@dataclass(frozen=True)
class Offsets:
    """These are the means of some values in a person's histories."""

    mean: Floats
    eye: Floats  # half of the left eye's mean less the right's; NaN without both
    sessions: Floats  # (C, 2): each eye's mean in each session, less that eye's own


@dataclass(frozen=True)
class Errors:
    """These describe a person's predictions less their truth."""

    offsets: Offsets
    gain: Floats  # the slope of the truth on the prediction
    signal_share: Floats  # the square of their correlation


@dataclass(frozen=True)
class PersonStats:
    """These describe a person's predictions, without outliers and calibration rows."""

    range: GazeRange
    offsets: Offsets
    eye_count: float  # samples of each eye
    session_counts: Floats  # samples of each eye in each session
    within_sd: Floats
    autocorrelation_length: Floats
    sigma: float
    errors: Errors | None  # None without truth


def person_stats(samples: Samples, unit: Unit, *, with_truth: bool) -> PersonStats | None:
    """Describe a person, or return None if they have next to no samples."""
    rows = subsample(np.flatnonzero(samples.usable & ~samples.calibrates), _MAX_SAMPLES)
    if len(rows) < _MIN_SAMPLES:
        return None
    samples = samples[rows]
    points = unwrap_about_mean(samples.points, unit)
    kept = _inliers(points, samples.fits)
    own_range = gaze_range(points, kept, samples.fits, unit)
    if own_range is None or own_range.count < _MIN_SAMPLES:
        return None
    rows = np.flatnonzero(kept & samples.fits)
    samples, points = samples[rows], points[rows]

    eyes = np.unique(samples.eye, return_inverse=True)[1]
    eye_sessions = np.unique(samples.eye_session, return_inverse=True)[1]
    within = points - _means(eyes, points)[eyes]
    errors = points - unwrap(samples.truth, points, unit)
    labelled = with_truth and np.isfinite(errors).all(1).sum() >= _MIN_SAMPLES
    # Truth tells a drifting gaze from a drifting bias.
    drifting = within - errors if labelled and np.isfinite(errors).all() else within
    sigmas = np.hypot(*samples.sigma.T)
    return PersonStats(
        range=own_range,
        offsets=_offsets(points, samples, eye_sessions),
        eye_count=len(points) / (eyes.max() + 1),
        session_counts=np.bincount(eye_sessions).astype(float),
        within_sd=within.std(0) + TINY,
        autocorrelation_length=_autocorrelation_length(drifting[eyes == 0]),
        sigma=float(np.nanmedian(sigmas)) if np.isfinite(sigmas).any() else np.nan,
        errors=_errors(points, errors, samples, eye_sessions) if labelled else None,
    )


def _inliers(points: Floats, fits: Flags) -> Flags:
    """Flag all but the outliers. The rows to fit on are judged apart, since they may be most."""
    kept = np.zeros(len(points), bool)
    for part in (fits, ~fits):
        if part.any():
            low, median, high = np.quantile(points[part], [0.1, 0.5, 0.9], axis=0)
            reach = _OUTLIER_SDS * (high - low) / 2.56  # that range is 2.56 normal SDs wide
            kept[part] = ((np.abs(points[part] - median) <= reach) | (reach == 0)).all(1)
    return kept


def _means(groups: Codes, values: Floats) -> Floats:
    """Return each group's mean over the rows that are not NaN, or NaN if it has none."""
    known = np.isfinite(values).all(1, keepdims=True)
    sums = group_sums(groups, np.hstack([np.where(known, values, 0), known]))
    counts = sums[:, -1:]
    return np.asarray(sums[:, :-1] / np.where(counts > 0, counts, np.nan))


def _offsets(values: Floats, samples: Samples, eye_sessions: Codes) -> Offsets:
    eye_means = np.vstack([_means(samples.eye, values), [_UNKNOWN] * len(EYES)])
    first_rows = np.unique(eye_sessions, return_index=True)[1]
    return Offsets(
        mean=_means(np.zeros(len(values), int), values)[0],
        eye=(eye_means[EYES["left"]] - eye_means[EYES["right"]]) / 2,
        sessions=_means(eye_sessions, values) - eye_means[samples.eye[first_rows]],
    )


def _errors(points: Floats, errors: Floats, samples: Samples, eye_sessions: Codes) -> Errors:
    both = np.hstack([points, points - errors])
    centred = both - _means(eye_sessions, both)[eye_sessions]
    prediction, truth = np.hsplit(centred[np.isfinite(both).all(1)], 2)
    covariance = (prediction * truth).mean(0) + TINY**2
    variance = prediction.var(0) + TINY**2
    return Errors(
        offsets=_offsets(errors, samples, eye_sessions),
        gain=np.clip(covariance / variance, 0.3, 3),
        signal_share=np.clip(covariance**2 / variance / (truth.var(0) + TINY**2), 0, 1),
    )


def _autocorrelation_length(points: Floats) -> Floats:
    """Compare the variance of the means of blocks with what independent samples would give."""
    if len(points) < 2 * _BLOCKS:
        return np.ones(2)
    means = np.array([block.mean(0) for block in np.array_split(points, _BLOCKS)])
    return np.asarray(means.var(0, ddof=1) * len(points) / _BLOCKS / (points.var(0) + TINY))
