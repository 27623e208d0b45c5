"""Put a reference together: from labelled people, or from an assumption and the cohort.

Few people give loose estimates, so each is drawn toward "change nothing" by its standard error.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method.person_stats import Errors, PersonStats, Viewing
from gazeline.refinement.default_method.reference import Level, Reference
from gazeline.refinement.field import TINY, Field, Unit, gathered

MIN_COHORT = 3

# What is assumed until people show otherwise. Each weighs as much as `_PRIOR_PEOPLE` people.
_PRIOR_PEOPLE = 2
_SCATTER = 0.35  # of people's means, in spreads
_SPREAD_DOUBT = 0.15
# What is assumed without a cohort, or without truth.
_SCREEN_SPREAD, _LONE_SPREAD_DOUBT, _LONE_MEMORY = 0.22, 0.35, 15.0
_SIGNAL_SHARE = 0.85

_NOTHING: Floats = np.zeros(2)


def field_of(viewings: Sequence[Viewing], unit: Unit) -> Field:
    """The range that nearly everyone keeps to, and the mean of all their samples."""
    means = _column(viewings, "mean")
    turns = gathered(means, unit) - means
    return Field(
        unit=unit,
        low=np.quantile(_column(viewings, "low") + turns, 0.1, axis=0),
        high=np.quantile(_column(viewings, "high") + turns, 0.9, axis=0),
        mean=np.average(means + turns, 0, _column(viewings, "count")),
    )


def labelled_reference(
    field: Field, people: Sequence[PersonStats], *, offset_only: bool
) -> Reference:
    """From people who all have errors."""
    errors = [person.errors for person in people if person.errors]
    shared = _shared(people)
    means = field.unwrap(_column([person.strays for person in people], "mean"))
    biases = _column([each.strays for each in errors], "mean")
    prior = _SCATTER * shared["spread"]
    centre, common_bias, person_level = _between(means, biases, prior, _per_sample(people))

    eyes, eye_biases = (_column([x.strays for x in each], "eye") for each in (people, errors))
    both = np.isfinite(eye_biases).all(1)
    eye_centre, eye_bias, eye_level = _NOTHING, _NOTHING, Level.unknown()
    if both.any():
        per_sample = float(np.mean(1 / _column(people, "eye_count")[both]))
        eye_centre, eye_bias, eye_level = _between(eyes[both], eye_biases[both], prior, per_sample)

    gain, gain_slope = (np.ones(2), np.zeros(2)) if offset_only else _gain(people, errors)
    return Reference(
        field=field,
        labelled=True,
        offset_only=offset_only,
        centre=centre,
        scatter=_with_prior(means, prior),
        common_bias=common_bias,
        eye_centre=eye_centre,
        eye_bias=eye_bias,
        person=person_level,
        eye=eye_level,
        session=_sessions(people, np.vstack([each.strays.sessions for each in errors])),
        signal_share=_column(errors, "signal_share").mean(0),
        gain=gain,
        gain_slope=gain_slope,
        **shared,
    )


def assumed_reference(
    field: Field, cohort: Sequence[PersonStats], truths: Sequence[Viewing], *, offset_only: bool
) -> Reference:
    """Assume that people look at `field.mean`, give or take what any `truths` show."""
    shared = _shared(cohort) if cohort else dict[str, Any](memory=_LONE_MEMORY, sigma=None)
    means = field.unwrap(_column([person.strays for person in cohort], "mean").reshape(-1, 2))
    if len(cohort) < MIN_COHORT:
        width = np.median(_column(truths, "width"), 0) if truths else _SCREEN_SPREAD * field.size
        spread = shared["spread"] if cohort and offset_only else width
        shared |= {"width": width, "spread": spread, "spread_doubt": _LONE_SPREAD_DOUBT}
        scatter = _SCATTER * width
    else:
        scatter = _with_prior(means, _SCATTER * shared["spread"])
    shared["people"], habits = len(truths), _NOTHING
    if truths:
        true_means = field.unwrap(_column(truths, "mean"))
        few = len(truths) < MIN_COHORT
        habits = (_SCATTER * shared["spread"]) ** 2 / 2 if few else true_means.var(0, ddof=1)
    if len(cohort) < MIN_COHORT:
        scatter = np.sqrt(scatter**2 + habits)

    per_sample = _per_sample(cohort) if cohort else 0.0
    per_eye = float(np.mean(1 / _column(cohort, "eye_count"))) if cohort else 0.0
    session = Level.unknown()
    if cohort and offset_only:  # then every session's rows show the same place too
        session = _sessions(cohort, np.vstack([person.strays.sessions for person in cohort]))
    real_share = np.minimum(habits / scatter**2, 1)
    return Reference(
        field=field,
        labelled=False,
        offset_only=offset_only,
        centre=field.mean,
        scatter=scatter,
        common_bias=np.zeros(2),
        eye_centre=np.zeros(2),
        eye_bias=np.zeros(2),
        person=Level(variance=scatter**2, real_share=real_share, per_sample=per_sample),
        eye=Level(variance=scatter**2, real_share=np.zeros(2), per_sample=per_eye),
        session=session,
        signal_share=np.full(2, _SIGNAL_SHARE),
        gain=np.ones(2),
        gain_slope=np.zeros(2),
        **shared,
    )


def _shared(people: Sequence[PersonStats]) -> dict[str, Any]:
    """What predictions alone can tell."""
    logs, sigmas = np.log(_column(people, "spread")), _column(people, "sigma")
    return {
        "people": len(people),
        "spread": np.exp(logs.mean(0)),
        "spread_doubt": _with_prior(logs, np.full(2, _SPREAD_DOUBT)),
        "memory": np.maximum(np.median(_column(people, "memory"), 0), 1),
        "width": np.median(_column([person.seen for person in people], "width"), 0),
        "sigma": (float(np.nanmedian(sigmas)) or None) if np.isfinite(sigmas).any() else None,
    }


def _between(
    means: Floats, biases: Floats, prior: Floats, per_sample: float
) -> tuple[Floats, Floats, Level]:
    """From a mean and its bias for each person: their centre, their common bias and the level."""
    count, true_means = len(means), means - biases
    common = _shrunk_mean(biases)
    centre = true_means.mean(0) + common
    # One or two people cannot show how habits differ, so a made-up one has a habit and no bias.
    weights = np.append(np.ones(count), max(MIN_COHORT - count, 0) / 2)
    strays, biases = np.vstack([means - centre, prior]), np.vstack([biases - common, [0, 0]])
    return centre, common, _level(strays, biases, weights, per_sample)


def _sessions(people: Sequence[PersonStats], biases: Floats) -> Level:
    strays = np.vstack([person.strays.sessions for person in people])
    counts = np.concatenate([person.session_counts for person in people])
    telling = np.isfinite(biases).all(1) & (np.abs(strays) > TINY).any(1)
    if telling.sum() < 2 * MIN_COHORT:
        return Level.unknown()
    return _level(strays[telling], biases[telling], counts[telling], 1 / counts[telling].mean())


def _level(strays: Floats, biases: Floats, weights: Floats, per_sample: float) -> Level:
    count = np.count_nonzero(weights)
    weights = weights[:, None] / weights.sum()
    variance = (weights * strays**2).sum(0)
    share = (weights * strays * biases).sum(0) / (variance + TINY**2)
    misses = weights * strays * (biases - share * strays) / (variance + TINY**2)
    share = _shrunk(share, (misses**2).sum(0) * count / max(count - 2, 1))
    return Level(variance=variance, real_share=1 - np.clip(share, 0, 1), per_sample=per_sample)


def _gain(people: Sequence[PersonStats], errors: Sequence[Errors]) -> tuple[Floats, Floats]:
    """A narrow history may be one that the estimator has squeezed. Labelled people show if so."""
    gains, spreads = np.log(_column(errors, "gain")), np.log(_column(people, "spread"))
    usual = np.exp(_shrunk_mean(gains))
    if len(people) <= MIN_COHORT:
        return usual, np.zeros(2)
    gains, spreads = gains - gains.mean(0), spreads - spreads.mean(0)
    variation = (spreads**2).sum(0) + TINY
    slope = (spreads * gains).sum(0) / variation
    doubt = ((gains - slope * spreads) ** 2).sum(0) / (len(people) - 2) / variation
    return usual, np.clip(_shrunk(slope, doubt), -1, 0)


def _shrunk(estimate: Floats, error_variance: Floats) -> Floats:
    """The James-Stein rule: nothing is left of an estimate within its standard error of 0."""
    return np.asarray(estimate * np.maximum(1 - error_variance / (estimate**2 + TINY**2), 0))


def _shrunk_mean(values: Floats) -> Floats:
    if len(values) < MIN_COHORT:
        return np.zeros(2)
    return _shrunk(values.mean(0), values.var(0, ddof=1) / len(values))


def _with_prior(values: Floats, prior: Floats) -> Floats:
    """The deviation of (N, 2) values."""
    squares = len(values) * values.var(0) + _PRIOR_PEOPLE * prior**2
    return np.asarray(np.sqrt(squares / (len(values) - 1 + _PRIOR_PEOPLE)))


def _per_sample(people: Sequence[PersonStats]) -> float:
    return float(np.mean([1 / person.seen.count for person in people]))


def _column(records: Sequence[object], name: str) -> Floats:
    return np.array([getattr(record, name) for record in records], float)
