"""Fit a reference: on labelled people, or on an assumption and the cohort.

Few people give loose estimates, so each is shrunk toward "change nothing" by its standard error.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method.person_stats import Errors, PersonStats
from gazeline.refinement.default_method.reference import MIN_COHORT, Level, Reference
from gazeline.refinement.field import TINY, FieldOfView, GazeRange

# These are assumed until people show otherwise. Each weighs as much as `_PRIOR_PEOPLE` people.
_PRIOR_PEOPLE = 2
_PRIOR_BETWEEN_SD = 0.35  # in within-person SDs
_PRIOR_SD_VARIATION = 0.15

# These are assumed without a cohort, or without truth.
_ASSUMED_WITHIN_SD = 0.22  # as a share of the field's size
_ASSUMED_SD_VARIATION = 0.35
_ASSUMED_AUTOCORRELATION_LENGTH = 15.0
_ASSUMED_SIGNAL_SHARE = 0.85

_ZEROS: Floats = np.zeros(2)


def labelled_reference(
    field: FieldOfView, people: Sequence[PersonStats], *, offset_only: bool
) -> Reference:
    """Fit a reference on people who all have both predictions and truth."""
    errors = [person.errors for person in people if person.errors]
    stats = _prediction_stats(people)
    means = field.unwrap(_column(people, "offsets.mean"))
    biases = _column(errors, "offsets.mean")
    prior_sd = _PRIOR_BETWEEN_SD * stats["within_sd"]
    centre, common_bias, person_level = _fit_people(means, biases, prior_sd, _per_sample(people))

    eye_offsets, eye_biases = _column(people, "offsets.eye"), _column(errors, "offsets.eye")
    has_both = np.isfinite(eye_biases).all(1)
    eye_centre, eye_bias, eye_level = _ZEROS, _ZEROS, Level.unknown()
    if has_both.any():
        per_sample = float(np.mean(1 / _column(people, "eye_count")[has_both]))
        eye_centre, eye_bias, eye_level = _fit_people(
            eye_offsets[has_both], eye_biases[has_both], prior_sd, per_sample
        )

    gain, gain_slope = (np.ones(2), np.zeros(2)) if offset_only else _fit_gain(people, errors)
    return Reference(
        field=field,
        labelled=True,
        offset_only=offset_only,
        centre=centre,
        between_sd=_sd_with_prior(means, prior_sd),
        common_bias=common_bias,
        eye_centre=eye_centre,
        eye_bias=eye_bias,
        person=person_level,
        eye=eye_level,
        session=_fit_sessions(people, np.vstack([each.offsets.sessions for each in errors])),
        signal_share=_column(errors, "signal_share").mean(0),
        gain=gain,
        gain_slope=gain_slope,
        **stats,
    )


def assumed_reference(
    field: FieldOfView,
    cohort: Sequence[PersonStats],
    truths: Sequence[GazeRange],
    *,
    offset_only: bool,
) -> Reference:
    """Assume that people look at `field.mean`, give or take what any `truths` show."""
    stats: dict[str, Any] = {
        "autocorrelation_length": _ASSUMED_AUTOCORRELATION_LENGTH,
        "sigma": None,
    }
    per_sample, per_eye_sample, session = 0.0, 0.0, Level.unknown()
    if cohort:
        stats = _prediction_stats(cohort)
        per_sample = _per_sample(cohort)
        per_eye_sample = float(np.mean(1 / _column(cohort, "eye_count")))
    if cohort and offset_only:  # then every session's rows show the same place too
        session = _fit_sessions(cohort, np.vstack([each.offsets.sessions for each in cohort]))
    stats["people"] = len(truths)

    if len(cohort) < MIN_COHORT:
        width = np.median(_column(truths, "sd"), 0) if truths else _ASSUMED_WITHIN_SD * field.size
        stats["width"] = width
        stats["within_sd_variation"] = _ASSUMED_SD_VARIATION
        if not (cohort and offset_only):
            stats["within_sd"] = width

    # This is the variance of where people really look on average.
    habit_variance = _ZEROS
    if len(truths) >= MIN_COHORT:
        habit_variance = field.unwrap(_column(truths, "mean")).var(0, ddof=1)
    elif truths:
        habit_variance = (_PRIOR_BETWEEN_SD * stats["within_sd"]) ** 2 / 2

    if len(cohort) < MIN_COHORT:
        between_sd = np.sqrt((_PRIOR_BETWEEN_SD * stats["width"]) ** 2 + habit_variance)
    else:
        means = field.unwrap(_column(cohort, "offsets.mean"))
        between_sd = _sd_with_prior(means, _PRIOR_BETWEEN_SD * stats["within_sd"])
    real_share = np.minimum(habit_variance / between_sd**2, 1)
    return Reference(
        field=field,
        labelled=False,
        offset_only=offset_only,
        centre=field.mean,
        between_sd=between_sd,
        common_bias=np.zeros(2),
        eye_centre=np.zeros(2),
        eye_bias=np.zeros(2),
        person=Level(variance=between_sd**2, real_share=real_share, per_sample=per_sample),
        eye=Level(variance=between_sd**2, real_share=np.zeros(2), per_sample=per_eye_sample),
        session=session,
        signal_share=np.full(2, _ASSUMED_SIGNAL_SHARE),
        gain=np.ones(2),
        gain_slope=np.zeros(2),
        **stats,
    )


def _prediction_stats(people: Sequence[PersonStats]) -> dict[str, Any]:
    """Return those fields of a reference that predictions alone can tell."""
    log_sds = np.log(_column(people, "within_sd"))
    lengths = _column(people, "autocorrelation_length")
    sigmas = _column(people, "sigma")
    sigma = float(np.nanmedian(sigmas)) if np.isfinite(sigmas).any() else 0
    return {
        "people": len(people),
        "within_sd": np.exp(log_sds.mean(0)),
        "within_sd_variation": _sd_with_prior(log_sds, np.full(2, _PRIOR_SD_VARIATION)),
        "autocorrelation_length": np.maximum(np.median(lengths, 0), 1),
        "width": np.median(_column(people, "range.sd"), 0),
        "sigma": None if sigma == 0 else sigma,
    }


def _fit_people(
    means: Floats, biases: Floats, prior_sd: Floats, per_sample: float
) -> tuple[Floats, Floats, Level]:
    """From each person's mean and its bias, return their centre, common bias and level."""
    count, true_means = len(means), means - biases
    common_bias = _shrunk_mean(biases)
    centre = true_means.mean(0) + common_bias
    # One or two people cannot show how habits differ, so a made-up one has a habit and no bias.
    weights = np.append(np.ones(count), max(MIN_COHORT - count, 0) / 2)
    offsets = np.vstack([means - centre, prior_sd])
    biases = np.vstack([biases - common_bias, [0, 0]])
    return centre, common_bias, _fit_level(offsets, biases, weights, per_sample)


def _fit_sessions(people: Sequence[PersonStats], biases: Floats) -> Level:
    offsets = np.vstack([person.offsets.sessions for person in people])
    counts = np.concatenate([person.session_counts for person in people])
    # An eye's only session has no offset from that eye, and so tells nothing.
    used = np.isfinite(biases).all(1) & (np.abs(offsets) > TINY).any(1)
    if used.sum() < 2 * MIN_COHORT:
        return Level.unknown()
    return _fit_level(offsets[used], biases[used], counts[used], 1 / counts[used].mean())


def _fit_level(offsets: Floats, biases: Floats, weights: Floats, per_sample: float) -> Level:
    """Regress the biases on the offsets, to find the share of an offset that is bias."""
    count = np.count_nonzero(weights)
    weights = weights[:, None] / weights.sum()
    variance = (weights * offsets**2).sum(0)
    share = (weights * offsets * biases).sum(0) / (variance + TINY**2)
    residuals = weights * offsets * (biases - share * offsets) / (variance + TINY**2)
    share = _shrunk(share, (residuals**2).sum(0) * count / max(count - 2, 1))
    return Level(variance=variance, real_share=1 - np.clip(share, 0, 1), per_sample=per_sample)


def _fit_gain(people: Sequence[PersonStats], errors: Sequence[Errors]) -> tuple[Floats, Floats]:
    """Return the usual gain, and the slope of its logarithm on that of the within-person SD.

    A narrow history may be one that the estimator has squeezed. Labelled people show if so.
    """
    log_gains, log_sds = np.log(_column(errors, "gain")), np.log(_column(people, "within_sd"))
    usual = np.exp(_shrunk_mean(log_gains))
    if len(people) <= MIN_COHORT:
        return usual, np.zeros(2)
    log_gains, log_sds = log_gains - log_gains.mean(0), log_sds - log_sds.mean(0)
    squares = (log_sds**2).sum(0) + TINY
    slope = (log_sds * log_gains).sum(0) / squares
    error_variance = ((log_gains - slope * log_sds) ** 2).sum(0) / (len(people) - 2) / squares
    return usual, np.clip(_shrunk(slope, error_variance), -1, 0)


def _shrunk(estimate: Floats, error_variance: Floats) -> Floats:
    """Apply the James-Stein rule: an estimate within its standard error of 0 becomes 0."""
    return np.asarray(estimate * np.maximum(1 - error_variance / (estimate**2 + TINY**2), 0))


def _shrunk_mean(values: Floats) -> Floats:
    if len(values) < MIN_COHORT:
        return np.zeros(2)
    return _shrunk(values.mean(0), values.var(0, ddof=1) / len(values))


def _sd_with_prior(values: Floats, prior_sd: Floats) -> Floats:
    squares = len(values) * values.var(0) + _PRIOR_PEOPLE * prior_sd**2
    return np.asarray(np.sqrt(squares / (len(values) - 1 + _PRIOR_PEOPLE)))


def _per_sample(people: Sequence[PersonStats]) -> float:
    return float(np.mean(1 / _column(people, "range.count")))


def _column(records: Sequence[object], attribute: str) -> Floats:
    """Return one attribute of each record. Its name may be dotted."""
    read = attrgetter(attribute)
    return np.array([read(record) for record in records], float)
