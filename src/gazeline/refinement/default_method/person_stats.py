"""Describe one person by a few statistics, on which references can be fitted quickly."""

from dataclasses import dataclass, replace

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method.correction import MAX_SIGMAS
from gazeline.refinement.default_method.history import History, history_terms
from gazeline.refinement.field import (
    MAX_QUANTILE_SAMPLES,
    TINY,
    GazeRange,
    gaze_range,
    unwrap,
    unwrap_about_mean,
)
from gazeline.refinement.gaze_log import EYES, Codes, Flags, Samples, Unit, take_rows
from gazeline.refinement.state import RunningSums, group_sums
from gazeline.storage.samples.rows import subsample

_OUTLIER_SDS = 4.5
_MIN_SAMPLES = 3


@dataclass(frozen=True)
class Offsets:
    """These are the means of some values, split into the model's three levels."""

    person: Floats  # (1, 2)
    eye: Floats  # (1, 2): half of the left eye's mean less the right's; NaN without both
    session: Floats  # (C, 2): each eye's mean in each session less its own; NaN for an only session


@dataclass(frozen=True)
class PersonStats:
    """These describe a person's points, without outliers, invalid rows and calibration rows."""

    range: GazeRange
    offsets: Offsets
    within_sd: Floats
    fixations: float  # of an eye
    independent_fixations: float
    session_fixations: Floats  # (C,)
    precision: Floats
    sigma: float  # NaN if the estimator gives none
    # The median of the rows to fit on, and how many times gaze came to them, for `--fit-on`
    fit_point: Floats
    visits: int
    # These need truth beside the predictions.
    biases: Offsets | None = None
    gain: Floats | None = None  # the slope of the truth on the prediction


def person_stats(samples: Samples, unit: Unit) -> PersonStats | None:
    """Describe a person's predictions, or return None if they have next to none."""
    trusted = samples.usable & ~samples.calibrates
    sigmas = np.hypot(*samples.sigma.T)
    has_sigma = trusted & np.isfinite(sigmas)
    sigma = float(np.median(sigmas[has_sigma])) if has_sigma.any() else np.nan
    trusted &= ~(sigmas > MAX_SIGMAS * sigma)
    if trusted.sum() < _MIN_SAMPLES:
        return None
    if not trusted.all():
        samples = samples[np.flatnonzero(trusted)]
    points = unwrap_about_mean(samples.points, unit)
    # The rows to fit on are judged apart, since they may be most, and all at one place.
    trusted = _inliers(points, samples.fits) | _inliers(points, ~samples.fits)
    own_range = gaze_range(points, trusted, samples.fits, unit)
    if own_range is None:
        return None
    fits = samples.fits[trusted & (samples.eye == samples.eye[0])]
    fit_point = own_range.mean if fits.all() else np.median(points[trusted & samples.fits], 0)

    terms = history_terms(samples, points, trusted, own_range.sd, RunningSums(online=False))
    counted = np.flatnonzero(terms[:, 0])
    points, truth = take_rows(points, counted), take_rows(samples.truth, counted)
    eye_sessions, groups = np.unique(samples.eye_session[counted], return_inverse=True)
    sessions = History(group_sums(samples.eye_session, terms)[eye_sessions])
    eye_groups = np.unique(eye_sessions % len(EYES), return_inverse=True)[1]
    eyes = History(group_sums(eye_groups, sessions.sums))
    stats = PersonStats(
        range=own_range,
        offsets=_offsets(eye_sessions, sessions.sums[:, :3]),
        within_sd=np.sqrt(np.average(eyes.variance, 0, eyes.count[:, 0])) + TINY,
        fixations=float(eyes.fixations.mean()),
        independent_fixations=float(eyes.independent_fixations.mean()),
        session_fixations=sessions.fixations[:, 0],
        precision=eyes.precision.max(0),
        sigma=sigma,
        fit_point=fit_point,
        visits=max(int((np.diff(fits, prepend=False) & fits).sum()), 1),
    )
    return _with_errors(stats, points, truth, groups, eye_sessions, unit)


def truth_stats(samples: Samples, unit: Unit) -> PersonStats | None:
    """Describe the truth of a person who has no predictions, as if a perfect tracker gave it."""
    no_values = np.broadcast_to(np.nan, samples.truth.shape)
    as_predicted = replace(
        samples,
        points=samples.truth,
        truth=no_values,
        sigma=no_values,
        usable=np.isfinite(samples.truth).all(1) & samples.valid,
    )
    return person_stats(as_predicted, unit)


def _with_errors(
    stats: PersonStats,
    points: Floats,
    truth: Floats,
    groups: Codes,
    eye_sessions: Codes,
    unit: Unit,
) -> PersonStats:
    """Add the biases and the gain, from rows that each belong to one of the `eye_sessions`."""
    errors = points - unwrap(truth, points, unit)
    kept = _inliers(errors, np.asarray(np.isfinite(errors).all(1)))
    if kept.sum() < _MIN_SAMPLES:
        return stats
    values = np.vstack([kept, *errors.T, *points.T]).T
    values[~kept] = 0
    sums = group_sums(groups, values)
    means = take_rows(sums / np.maximum(sums[:, :1], 1), groups)
    centred = take_rows(values - means, np.flatnonzero(kept))
    errors, points = centred[:, 1:3], centred[:, 3:]
    gain = 1 - (errors * points).sum(0) / ((points**2).sum(0) + TINY)
    # Where the truth hardly moves, the variance is noise, and shows no gain.
    gain[(points - errors).std(0) < points.std(0) / 2] = 1
    return replace(stats, biases=_offsets(eye_sessions, sums[:, :3]), gain=np.clip(gain, 0.3, 3))


def _inliers(values: Floats, rows: Flags) -> Flags:
    """Flag those of `rows` that are not outliers among them."""
    if not rows.any():
        return rows
    some = take_rows(values, subsample(np.flatnonzero(rows), MAX_QUANTILE_SAMPLES))
    low, median, high = np.quantile(some, [0.1, 0.5, 0.9], axis=0)
    reach = _OUTLIER_SDS * (high - low) / 2.56  # that range is 2.56 normal SDs wide
    is_near = (np.abs(values - median) <= reach) | (reach < TINY)
    return np.asarray(rows & is_near[:, 0] & is_near[:, 1])


def _offsets(eye_sessions: Codes, sums: Floats) -> Offsets:
    """Split means into levels, from the (C, 3) count and sums of each eye in each session."""

    def means(of: Floats) -> Floats:
        return of[:, 1:] / np.where(of[:, :1] > 0, of[:, :1], np.nan)

    eyes = eye_sessions % len(EYES)
    eye_sums = np.array([sums[eyes == eye].sum(0) for eye in range(len(EYES))])
    eye_means = means(eye_sums)
    is_only_session = sums[:, :1] == eye_sums[eyes, :1]
    return Offsets(
        person=means(sums.sum(0, keepdims=True)),
        eye=(eye_means[[EYES["left"]]] - eye_means[[EYES["right"]]]) / 2,
        session=np.where(is_only_session, np.nan, means(sums) - eye_means[eyes]),
    )
