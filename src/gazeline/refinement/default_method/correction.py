"""Correct a history only as far as the reference shows it to be wrong, or else hold back."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method.reference import MIN_COHORT, Level, Reference
from gazeline.refinement.field import TINY
from gazeline.refinement.gaze_log import EYES, Codes, Samples
from gazeline.refinement.outcome import Outcome, Reason, first_reason, unusable
from gazeline.refinement.state import Moments, RunningSums, moment_terms

_EYE_SIGNS = np.array([0.0, 1.0, -1.0])  # for the codes in `EYES`

# Which rows are trusted
MAX_SIGMAS = 2.5  # times the usual sigma
_MAX_WIDTHS = 6.0  # from the field's middle

# How long a history must be
_MIN_FIT_SAMPLES = 3  # where everyone looked alike, a few samples are enough
_MIN_SAMPLES, _SHORT_SAMPLES = 9, 25  # where labelled people show that short histories work

# How unlike the reference's people a history may be
_MAX_BETWEEN_SDS = 7.0
_MAX_SD_STANDARD_ERRORS = 3.5
_MIN_SD_RATIO = 1.3
_MAX_GAIN_VARIATIONS = 2.5  # the gain follows a history's SD only this many `within_sd_variation`s

# One half of a usual distribution: its mean in the whole's SDs, and its share of the variance
_HALF_MEAN, _HALF_VARIANCE = 0.83, 0.32
_HALF_MEAN_ERROR, _HALF_SD_ERROR = 0.25, 0.08  # relative standard errors
_HALF_ODDS, _QUARTER_ODDS = 0.07, 0.25  # against the whole field, before any evidence
_DEGREES_OF_FREEDOM = 3  # of Student's t, since people differ with heavy tails


def distrust(samples: Samples, reference: Reference) -> Codes:
    """Return the `Reason` why each row is not trusted.

    No history is read, so outliers cannot mislead the judgement of other rows.
    """
    field = reference.field
    middle = (field.low + field.high) / 2 + reference.common_bias
    reach = np.maximum(_MAX_WIDTHS * np.hypot(reference.width, reference.between_sd), field.size)
    outside = (np.abs(field.unwrap(samples.points) - middle) > reach).any(1)
    max_sigma = MAX_SIGMAS * reference.sigma if reference.sigma else np.inf
    unsure = np.hypot(*samples.sigma.T) > max_sigma
    return first_reason(*unusable(samples), (outside, Reason.OUTSIDE), (unsure, Reason.UNSURE))


def correct(samples: Samples, reference: Reference, sums: RunningSums, min_history: int) -> Outcome:
    """Remove the share of the person's, each eye's and each session's offset that is bias."""
    reasons = distrust(samples, reference)
    offsets = reference.field.unwrap(samples.points) - reference.centre
    offsets -= _EYE_SIGNS[samples.eye, None] * reference.eye_centre
    counted = (reasons == Reason.NONE) & samples.fits
    eye_sessions, terms, to_rows = sums.condense(
        samples.eye_session, moment_terms(offsets, counted)
    )
    eyes = eye_sessions % len(EYES)
    person = Moments(sums.add("person", np.zeros_like(eye_sessions), terms))
    eye = Moments(sums.add("eye", eyes, terms))
    session = Moments(sums.add("session", eye_sessions, terms))
    session_mean = np.where(session.count > 0, session.mean, eye.mean)

    gain = _gain(reference, eye)
    bias = reference.common_bias + _EYE_SIGNS[eyes, None] * reference.eye_bias
    for level, history, offset in (
        (reference.person, person, person.mean),
        (reference.eye, eye, eye.mean - person.mean),
        (reference.session, session, session_mean - eye.mean),
    ):
        bias = bias + _bias_in(offset, reference, level, history, gain)

    shares, hold = _shares_to_apply(reference, person, eye)
    is_short = eye.count[:, 0] < _min_samples(reference, min_history)
    stop = first_reason((bool(reference.cohort_mismatch), Reason.COHORT), (is_short, Reason.SHORT))
    is_stopped = stop != Reason.NONE
    shares[is_stopped] = 0

    # The offsets become the shifts in place, since a log may have millions of rows.
    offsets *= (shares * (gain - 1))[to_rows]
    offsets -= (shares * (bias + (gain - 1) * session_mean))[to_rows]
    return Outcome(offsets, reasons, np.where(is_stopped, stop, hold)[to_rows])


def _bias_in(
    offset: Floats, reference: Reference, level: Level, history: Moments, gain: Floats
) -> Floats:
    """Return the part of an offset that is bias. A short history's has more sampling error."""
    sampling_variance = reference.sampling_variance(level, history.count)
    variance = level.variance + sampling_variance
    if reference.labelled and reference.people < MIN_COHORT:
        # So few people say little of habits, so what is beyond their biases is taken for one.
        variance = np.maximum(variance, offset**2)
    bias_variance = (1 - level.real_share) * level.variance + (1 - gain) * sampling_variance
    return offset * bias_variance / variance


def _gain(reference: Reference, history: Moments) -> Floats:
    log_ratio, standard_error = _log_sd_ratio(reference, history)
    limit = _MAX_GAIN_VARIATIONS * reference.within_sd_variation
    reliability = (reference.within_sd_variation / standard_error) ** 2
    trusted = np.clip(log_ratio, -limit, limit) * reliability
    return np.asarray(reference.gain * np.exp(reference.gain_slope * trusted))


def _min_samples(reference: Reference, min_history: int) -> int:
    if reference.offset_only:
        return _MIN_FIT_SAMPLES
    per_sample = reference.eye.per_sample
    if per_sample == 0:  # nobody in the reference has both eyes
        per_sample = reference.person.per_sample
    usual_count = 1 / per_sample if per_sample > 0 else 1
    if reference.labelled and usual_count <= _SHORT_SAMPLES:
        return min(min_history, _MIN_SAMPLES)
    return min_history


def _log_sd_ratio(reference: Reference, history: Moments) -> tuple[Floats, Floats]:
    """Return the log of each history's SD over the usual at its length, and its standard error."""
    usual_variance = reference.within_sd**2
    sampling_share = reference.sampling_variance(reference.eye, history.count) / usual_variance
    ratio = (history.variance + TINY**2) / (usual_variance * np.maximum(1 - sampling_share, 0.1))
    return np.log(ratio) / 2, np.sqrt(reference.within_sd_variation**2 + sampling_share / 2)


def _shares_to_apply(reference: Reference, person: Moments, eye: Moments) -> tuple[Floats, Codes]:
    """Return the (N, 2) share of the correction to apply on each axis, and why it is low.

    An offset may be taken for a bias only if the history is like those of the reference's people.
    """
    sampling_variance = reference.sampling_variance(reference.person, person.count)
    between_sd = np.sqrt(reference.between_sd**2 + sampling_variance)
    max_offset = np.maximum(_MAX_BETWEEN_SDS * between_sd, reference.width)
    is_far = (np.abs(person.mean) > max_offset).any(1)
    if reference.offset_only:
        return np.outer(~is_far, np.ones(2)), first_reason((is_far, Reason.FAR))

    log_ratio, standard_error = _log_sd_ratio(reference, eye)
    chance = _whole_field_chance(reference, person.mean, between_sd, log_ratio, standard_error)
    shares = np.clip(2 * chance - 0.5, 0, 1)  # a ramp, so that live output does not jump
    limit = np.maximum(_MAX_SD_STANDARD_ERRORS * standard_error, np.log(_MIN_SD_RATIO))
    has_odd_sd = ((np.abs(log_ratio) > limit) & (shares > 0)).any(1)
    shares[is_far | has_odd_sd] = 0
    return shares, first_reason(
        (is_far, Reason.FAR),
        (has_odd_sd, Reason.SPREAD),
        ((shares == 0).all(1), Reason.PART),
        ((shares == 0).any(1), Reason.ONE_AXIS),
        ((shares < 0.5).any(1), Reason.MOSTLY),
    )


def _whole_field_chance(
    reference: Reference,
    offset: Floats,
    between_sd: Floats,
    log_ratio: Floats,
    standard_error: Floats,
) -> Floats:
    """Return the chance, on each axis, that the person looks at the whole field.

    Someone who keeps to one side is both off centre and narrow. A bias is only the first.
    """
    side = _HALF_MEAN * reference.within_sd * np.sqrt(reference.signal_share)
    side_sd = np.hypot(between_sd, _HALF_MEAN_ERROR * side)
    side_log_ratio = np.log(1 - (1 - _HALF_VARIANCE) * reference.signal_share) / 2
    at_a_side = (_density(offset - side, side_sd) + _density(offset + side, side_sd)) / 2
    as_narrow = _density(log_ratio - side_log_ratio, np.hypot(standard_error, _HALF_SD_ERROR))
    as_whole = _density(offset, between_sd) * _density(log_ratio, standard_error)
    evidence = at_a_side * as_narrow / as_whole
    other_axis = evidence[:, ::-1]
    odds = evidence * (_HALF_ODDS + _QUARTER_ODDS * other_axis) / (1 + _HALF_ODDS * other_axis)
    return np.asarray(1 / (1 + odds))


def _density(values: Floats, scale: Floats) -> Floats:
    """Return the density of Student's t, up to a constant factor."""
    exponent = -(_DEGREES_OF_FREEDOM + 1) / 2
    return np.asarray((1 + (values / scale) ** 2 / _DEGREES_OF_FREEDOM) ** exponent / scale)
