"""Estimate the terms of the model: from labelled people, or from the cohort's predictions alone.

Few people give loose estimates, so each is shrunk toward "change nothing" by its standard error.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method.correction import BIAS_PER_PRECISION, STANDARD_ERRORS
from gazeline.refinement.default_method.person_stats import PersonStats
from gazeline.refinement.default_method.reference import (
    MIN_PEOPLE,
    ONES,
    ZEROS,
    Level,
    Reference,
    shrunk,
)
from gazeline.refinement.field import TINY, FieldOfView

type People = Sequence[PersonStats]

# docs/method.md gives the reason for each constant.
_USUAL_HABIT_SD = 0.1  # in within-person SDs
_LARGE_HABIT_SD = {"deg": 0.2, "px": 0.15, "screen": 0.15}
_NARROW_SD_RATIO = 0.75
_ASSUMED_WITHIN_SD = 0.22  # as a share of the field's size
# These are assumed until people show otherwise. Each weighs as much as `_PRIOR_PEOPLE` people.
_PRIOR_PEOPLE = 2
_PRIOR_BETWEEN_SD = 0.35  # in within-person SDs
_PRIOR_LOG_SD_VARIATION = 0.1
_PRIOR_BIAS_SHARE_SD = 0.3

_WINSORISING_SDS = 2.5
_SHARE_WITHIN_ONE_SD = 0.68  # of a normal distribution


def bare_reference(field: FieldOfView, people: People = ()) -> Reference:
    """Return a reference that finds no bias, and knows only how widely these people look."""
    within_sd = _ASSUMED_WITHIN_SD * field.size
    means: Floats = np.zeros((0, 2))
    log_sds = means
    sigmas = _column(people, "sigma")
    if people:
        log_sds = np.log(_column(people, "within_sd"))
        within_sd = np.exp(np.median(log_sds, 0))
        means = _means(field, people)
    return Reference(
        field=field,
        people=len(people),
        centre=field.mean,
        between_sd=_sd_with_prior(means, _PRIOR_BETWEEN_SD * within_sd),
        within_sd=within_sd,
        log_sd_variation=_sd_with_prior(log_sds, _PRIOR_LOG_SD_VARIATION * ONES),
        sigma=float(np.nanmedian(sigmas)) if np.isfinite(sigmas).any() else None,
    )


def labelled_reference(field: FieldOfView, paired: People, truths: People) -> Reference:
    """Measure the model's terms on labelled people (Eq. 8).

    Args:
        field: The range of all their true gaze.
        paired: People with predictions beside their truth. They show both biases and habits.
        truths: People with truth alone, who show only habits.
    """
    terms: dict[str, Any] = {"labelled": bool(paired)}
    for name, centre_name, bias_name in (
        ("person", "centre", "shared_bias"),
        ("eye", "eye_centre", "shared_eye_bias"),
        ("session", None, None),
    ):
        biases = _offsets(paired, f"biases.{name}")
        habits = np.vstack(
            [_offsets(paired, f"offsets.{name}") - biases, _offsets(truths, f"offsets.{name}")]
        )
        fixations = _offsets(
            [*paired, *truths], "session_fixations" if name == "session" else "fixations", 1
        )
        is_known = np.asarray(np.isfinite(habits).all(1))
        if not is_known.any():
            continue
        biases, habits = biases[is_known[: len(biases)]], habits[is_known]
        if name == "person":
            habits = field.unwrap(habits)
        if centre_name and bias_name:
            terms[bias_name] = _shrunk_mean(biases)
            terms[centre_name] = habits.mean(0) + terms[bias_name]
            biases = biases - terms[bias_name]
        terms[name] = _measured_level(biases, habits, float(np.median(1 / fixations[is_known])))
    if not paired:
        return bare_reference(field, truths).model_copy(update=terms)
    reference = bare_reference(field, paired)
    terms["gain"], terms["gain_slope"] = _gain(paired)
    if len(paired) < MIN_PEOPLE:  # their biases say more of how people differ than their spread
        terms["between_sd"] = np.sqrt(reference.between_sd**2 + terms["person"].bias_variance)
    return reference.model_copy(update=terms)


def with_cohort(reference: Reference, paired: People, cohort: People) -> Reference:
    """Add what the unlabelled people of the same set-up show: their variance beyond habit (Eq. 8).

    Without `paired` people, it must stand out from chance.
    """
    level = reference.person
    if len(cohort) < MIN_PEOPLE or level.habit_variance is None:
        return reference
    _, variance, count = cohort_moments(reference.field, cohort)
    excess, bias_variance = np.maximum(variance - level.habit_variance, 0), level.bias_variance
    if bias_variance is not None:
        # An unlabelled person tells less of the biases, the more their habit hides them.
        worth = (count - 1) * (np.maximum(excess, bias_variance) / (variance + TINY)).clip(
            0, 1
        ) ** 2
        bias_variance = (len(paired) * bias_variance + worth * excess) / (len(paired) + worth)
    elif (variance > _by_chance(count) * level.habit_variance).any():
        bias_variance = excess
    seen = bare_reference(reference.field, [*paired, *cohort])
    terms = {
        name: getattr(seen, name)
        for name in ("between_sd", "within_sd", "log_sd_variation", "sigma")
    }
    terms["person"] = level.model_copy(update={"bias_variance": bias_variance})
    return reference.model_copy(update=terms)


def cohort_reference(field: FieldOfView, cohort: People, *, centre_is_given: bool) -> Reference:
    """Take for bias what differs between people beyond habit and chance (Eq. 9).

    With `centre_is_given`, people look at `field.mean` unless they clearly look elsewhere.
    """
    # On a screen both eyes look at one point. Their directions differ by the vergence.
    terms: dict[str, Any] = {}
    if field.unit != "deg":
        terms["eye"] = Level(bias_variance=None)
    if len(cohort) < MIN_PEOPLE:
        return bare_reference(field, () if centre_is_given else cohort).model_copy(update=terms)
    eye_offsets = _offsets(cohort, "offsets.eye")
    eye_offsets = eye_offsets[np.isfinite(eye_offsets).all(1)]
    if field.unit == "deg" and len(eye_offsets) >= MIN_PEOPLE:
        vergence = np.array([0, eye_offsets[:, 1].mean()])
        terms = {"eye": Level(bias_variance=None), "eye_centre": vergence}

    reference = bare_reference(field, cohort)
    centre, variance, count = cohort_moments(field, cohort)
    if centre_is_given:
        centre = field.mean + shrunk(centre - field.mean, STANDARD_ERRORS**2 * variance / count)
    within_variance = reference.within_sd**2
    sampling_variance = within_variance * np.mean(1 / _column(cohort, "independent_fixations"))
    most_by_chance = _by_chance(count) * (large_habit(reference) + sampling_variance)
    bias_variance = ZEROS
    habit_variance = _USUAL_HABIT_SD**2 * within_variance
    if (variance > most_by_chance).any():
        # A tracker that is biased on one axis is biased on the other too.
        largest = (variance - habit_variance - sampling_variance).max()
        bias_variance = np.minimum(variance, largest)
        # A precise tracker has a small bias, so a far larger spread has some other cause.
        allowed = (BIAS_PER_PRECISION * np.median(_column(cohort, "precision"), 0)) ** 2
        bias_variance *= np.minimum(allowed / (bias_variance + TINY), 1) ** 2
    habit_variance = np.maximum(habit_variance, variance - bias_variance - sampling_variance)
    person = Level(bias_variance=bias_variance, habit_variance=habit_variance)
    return reference.model_copy(update=terms | {"centre": centre, "person": person})


def fit_on_reference(field: FieldOfView, people: People) -> Reference:
    """Find how much of an offset at the common point, `field.mean`, is bias (Eq. 10).

    A bias moves a person's other rows too, and the error of one fixation does not.
    """
    if len(people) < MIN_PEOPLE:
        return bare_reference(field).model_copy(update={"noise_ratio": ONES})
    reference = bare_reference(field, people)
    offsets = field.unwrap(_column(people, "fit_point")) - field.mean
    shared_bias = _shrunk_mean(_winsorised(offsets))
    visits = np.median(_column(people, "visits"))
    slope, error_variance = _slope(offsets, _means(field, people))
    prior = visits / (visits + 1)
    reliability = _PRIOR_BIAS_SHARE_SD**2 / (_PRIOR_BIAS_SHARE_SD**2 + error_variance)
    bias_share = np.clip(prior + reliability * (slope - prior), TINY, 1)
    terms = {
        "centre": field.mean + shared_bias,
        "shared_bias": shared_bias,
        "between_sd": _sd_with_prior(offsets, _PRIOR_BETWEEN_SD * reference.within_sd),
        "noise_ratio": visits * (1 - bias_share) / bias_share,
    }
    return reference.model_copy(update=terms)


def cohort_moments(field: FieldOfView, cohort: People) -> tuple[Floats, Floats, Floats]:
    """Return the centre and the variance of people's means, and how many people these rest on.

    On each axis, people with narrow gaze are left out, since they may keep to one side.
    """
    means, sds = _means(field, cohort), _column(cohort, "within_sd")
    is_wide = sds >= _NARROW_SD_RATIO * np.quantile(sds, 0.75, axis=0, method="lower")
    moments = []
    for axis in range(2):
        values = _winsorised(means[is_wide[:, axis], axis])
        moments.append((values.mean(), values.var(ddof=1), len(values)))
    centre, variance, count = np.array(moments).T
    return centre, variance, count


def large_habit(reference: Reference) -> Floats:
    """Return the variance of habits that differ as much as they do in any data at hand."""
    return (_LARGE_HABIT_SD[reference.field.unit] * reference.within_sd) ** 2


def _by_chance(count: Floats) -> Floats:
    """Return the factor by which the variance of this many people may exceed the true one."""
    return np.asarray(np.exp(STANDARD_ERRORS * np.sqrt(2 / np.maximum(count - 1, 1))))


def _measured_level(biases: Floats, habits: Floats, per_fixation: float) -> Level:
    """Return a level's variances. The first of the `habits` are those of the same people."""
    bias_variance = (biases**2).mean(0) if len(biases) > 0 else None
    if len(habits) < MIN_PEOPLE:
        return Level(bias_variance=bias_variance, habit_variance=None, per_fixation=per_fixation)
    # The centre comes from the same few people, and so adds its own error to every offset.
    habit_variance = habits.var(0, ddof=1) * (1 + 1 / len(habits))
    if bias_variance is not None:
        # An estimator that draws its answers toward the middle has a bias that opposes the habit.
        own_habits = habits[: len(biases)]
        covariance = np.minimum(shrunk(*_slope(own_habits, biases)), 0) * own_habits.var(0)
        bias_variance = np.maximum(bias_variance + covariance, 0)
        habit_variance = np.maximum(habit_variance + covariance, 0)
    return Level(
        bias_variance=bias_variance, habit_variance=habit_variance, per_fixation=per_fixation
    )


def _gain(people: People) -> tuple[Floats, Floats]:
    """Return the usual gain, and the slope of its logarithm on that of the within-person SD.

    A narrow history may be one that the estimator has squeezed. Labelled people show if so.
    """
    log_gains, log_sds = np.log(_column(people, "gain")), np.log(_column(people, "within_sd"))
    slope = np.clip(shrunk(*_slope(log_sds, log_gains)), -1, 0)
    at_median_sd = log_gains - slope * (log_sds - np.median(log_sds, 0))
    return np.exp(_shrunk_mean(at_median_sd)), slope


def _slope(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Regress (N, 2) `y` on `x`, and return the slope on each axis with its error variance."""
    if len(x) <= MIN_PEOPLE:
        return ZEROS, np.inf * ONES
    x, y = x - x.mean(0), y - y.mean(0)
    squares = (x**2).sum(0) + TINY
    slope = (x * y).sum(0) / squares
    return slope, ((y - slope * x) ** 2).sum(0) / (len(x) - 2) / squares


def _shrunk_mean(values: Floats) -> Floats:
    if len(values) < MIN_PEOPLE:
        return ZEROS
    return shrunk(values.mean(0), values.var(0, ddof=1) / len(values))


def _winsorised(values: Floats) -> Floats:
    """Draw outliers in, so that a few odd people say nothing about the rest."""
    median = np.median(values, 0)
    sd = np.quantile(np.abs(values - median), _SHARE_WITHIN_ONE_SD, axis=0, method="lower")
    reach = _WINSORISING_SDS * sd
    return np.asarray(np.clip(values, median - reach, median + reach))


def _sd_with_prior(values: Floats, prior_sd: Floats) -> Floats:
    if len(values) == 0:
        return prior_sd
    squares = len(values) * _winsorised(values).var(0) + _PRIOR_PEOPLE * prior_sd**2
    return np.asarray(np.sqrt(squares / (len(values) - 1 + _PRIOR_PEOPLE)))


def _means(field: FieldOfView, people: People) -> Floats:
    return field.unwrap(_offsets(people, "offsets.person"))


def _offsets(people: People, attribute: str, width: int = 2) -> Floats:
    """Stack the rows of one attribute of each person. Its name may be dotted."""
    read = attrgetter(attribute)
    return np.vstack(
        [np.zeros((0, width)), *(np.reshape(read(one), (-1, width)) for one in people)]
    )


def _column(people: People, attribute: str) -> Floats:
    return np.array([getattr(person, attribute) for person in people], float)
