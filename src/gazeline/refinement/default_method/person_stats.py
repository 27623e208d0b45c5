"""A few statistics of one person, from which references are put together quickly."""

from dataclasses import dataclass

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import TINY, Unit, gathered, unwrap
from gazeline.refinement.gaze_log import EYES, Codes, Flags, Samples
from gazeline.refinement.tally import group_sums
from gazeline.storage.samples.store import subsample

_TRIMMED_SHARE = 0.005  # at each end, so that a few wrong labels do not stretch the field
_MAX_DEVIATIONS = 4.5
_BLOCKS = 4
_MIN_SAMPLES = 3
_MAX_SAMPLES = 1_000_000
_UNKNOWN = np.full(2, np.nan)


@dataclass(frozen=True)
class Viewing:
    """Where some points lie. The mean and the count are of the rows that may be fitted on."""

    count: int
    mean: Floats
    low: Floats
    high: Floats
    width: Floats


@dataclass(frozen=True)
class Strays:
    """The means of some values in a person's histories."""

    mean: Floats
    eye: Floats  # half of left less right; NaN without both
    sessions: Floats  # (C, 2): each eye's mean in each session, less that eye's own


@dataclass(frozen=True)
class Errors:
    """Of predictions less their truth."""

    strays: Strays
    gain: Floats
    signal_share: Floats


@dataclass(frozen=True)
class PersonStats:
    seen: Viewing
    strays: Strays
    eye_count: float  # samples of each eye
    session_counts: Floats
    spread: Floats
    memory: Floats
    sigma: float
    errors: Errors | None


def viewing(points: Floats, kept: Flags, fits: Flags, unit: Unit) -> Viewing | None:
    kept = kept & np.isfinite(points).all(1)
    if not (kept & fits).any():
        return None
    points, fits = gathered(points[kept], unit), fits[kept]
    low, high = np.quantile(points, [_TRIMMED_SHARE, 1 - _TRIMMED_SHARE], axis=0)
    return Viewing(int(fits.sum()), points[fits].mean(0), low, high, points.std(0) + TINY)


def true_viewing(samples: Samples, unit: Unit) -> Viewing | None:
    return viewing(samples.truth, ~samples.calibrates, samples.fits, unit)


def sketch(samples: Samples, unit: Unit, *, with_truth: bool) -> PersonStats | None:
    """None for a person with next to no samples."""
    rows = subsample(np.flatnonzero(samples.usable & ~samples.calibrates), _MAX_SAMPLES)
    if len(rows) < _MIN_SAMPLES:
        return None
    samples = samples[rows]
    points = gathered(samples.points, unit)
    kept = _inliers(points, samples.fits)
    seen = viewing(points, kept, samples.fits, unit)
    if seen is None or seen.count < _MIN_SAMPLES:
        return None
    rows = np.flatnonzero(kept & samples.fits)
    samples, points = samples[rows], points[rows]

    eyes, cells = (np.unique(keys, return_inverse=True)[1] for keys in (samples.eye, samples.cell))
    within = points - _means(eyes, points)[eyes]
    errors = points - unwrap(samples.truth, points, unit)
    labelled = with_truth and np.isfinite(errors).all(1).sum() >= _MIN_SAMPLES
    # Truth tells a wandering gaze from a wandering bias.
    wandering = within - errors if labelled and np.isfinite(errors).all() else within
    sigmas = np.hypot(*samples.sigma.T)
    return PersonStats(
        seen=seen,
        strays=_strays(points, samples, cells),
        eye_count=len(points) / (eyes.max() + 1),
        session_counts=np.bincount(cells).astype(float),
        spread=within.std(0) + TINY,
        memory=_memory(wandering[eyes == 0]),
        sigma=float(np.nanmedian(sigmas)) if np.isfinite(sigmas).any() else np.nan,
        errors=_errors(points, errors, samples, cells) if labelled else None,
    )


def _inliers(points: Floats, fits: Flags) -> Flags:
    """All but the wild points. Rows to fit on are judged apart, since they may be most."""
    kept = np.zeros(len(points), bool)
    for part in (part for part in (fits, ~fits) if part.any()):
        low, middle, high = np.quantile(points[part], [0.1, 0.5, 0.9], axis=0)
        reach = _MAX_DEVIATIONS * (high - low) / 2.56  # that range's width in normal deviations
        kept[part] = ((np.abs(points[part] - middle) <= reach) | (reach == 0)).all(1)
    return kept


def _means(groups: Codes, values: Floats) -> Floats:
    """Over the rows that are not NaN; NaN for a group with none."""
    known = np.isfinite(values).all(1, keepdims=True)
    sums = group_sums(groups, np.hstack([np.where(known, values, 0), known]))
    return np.asarray(sums[:, :-1] / np.where(sums[:, -1:], sums[:, -1:], np.nan))


def _strays(values: Floats, samples: Samples, cells: Codes) -> Strays:
    eyes = np.vstack([_means(samples.eye, values), [_UNKNOWN] * len(EYES)])
    eye_of_cell = samples.eye[np.unique(cells, return_index=True)[1]]
    return Strays(
        mean=_means(np.zeros(len(values), int), values)[0],
        eye=(eyes[EYES["left"]] - eyes[EYES["right"]]) / 2,
        sessions=_means(cells, values) - eyes[eye_of_cell],
    )


def _errors(points: Floats, errors: Floats, samples: Samples, cells: Codes) -> Errors:
    both = np.hstack([points, points - errors])
    guess, truth = np.hsplit((both - _means(cells, both)[cells])[np.isfinite(both).all(1)], 2)
    shared, guess_variance = (guess * truth).mean(0) + TINY**2, guess.var(0) + TINY**2
    return Errors(
        strays=_strays(errors, samples, cells),
        gain=np.clip(shared / guess_variance, 0.3, 3),
        signal_share=np.clip(shared**2 / guess_variance / (truth.var(0) + TINY**2), 0, 1),
    )


def _memory(points: Floats) -> Floats:
    """The means of blocks of independent samples vary by the variance over their length."""
    if len(points) < 2 * _BLOCKS:
        return np.ones(2)
    means = np.array([block.mean(0) for block in np.array_split(points, _BLOCKS)])
    return np.asarray(means.var(0, ddof=1) * len(points) / _BLOCKS / (points.var(0) + TINY))
