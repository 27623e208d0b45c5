"""Remove a history's expected bias, or hold back. Equation numbers are those of docs/method.md."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method.history import History, add_eye_pairs, history_terms
from gazeline.refinement.default_method.reference import Level, Reference
from gazeline.refinement.default_method.spill import spill
from gazeline.refinement.field import TINY
from gazeline.refinement.gaze_log import EYE_SIGNS, EYES, Codes, Flags, Samples
from gazeline.refinement.outcome import Outcome, Reason, first_reason, unusable
from gazeline.refinement.state import RunningSums

# docs/method.md gives the reason for each constant.
MAX_SIGMAS = 2.5  # times the usual sigma, beyond which a row is not trusted
_MAX_WITHIN_SDS = 6.0  # from the field's middle, likewise
BIAS_PER_PRECISION = 8.0
STANDARD_ERRORS = 2.0  # by which evidence must stand out from chance
_MAX_BETWEEN_SDS = {"deg": 7, "px": 14, "screen": 14}
_MAX_SD_RATIO = 2.0
_UNFINISHED_FIXATIONS = 3
_SHORT_SHARE = 0.75  # of the labelled people's fixations, which is enough however few they have

# Someone who keeps to one side: the prior odds, and the mean and SD of what they show
_PART_ODDS = 0.05
_PART_OFFSET, _PART_OFFSET_SD = 0.8, 0.3  # in within-person SDs
_PART_LOG_SD, _PART_LOG_SD_SD = -0.45, 0.15


def distrust(samples: Samples, reference: Reference | None) -> Codes:
    """Return the `Reason` why each row is not trusted.

    No history is read, so outliers cannot mislead the judgement of other rows.
    """
    if reference is None:
        return first_reason(*unusable(samples))
    field = reference.field
    middle = (field.low + field.high) / 2 + reference.shared_bias
    reach = _MAX_WITHIN_SDS * np.hypot(reference.within_sd, reference.between_sd)
    outside = (np.abs(field.unwrap(samples.points) - middle) > np.maximum(reach, field.size)).any(1)
    max_sigma = MAX_SIGMAS * reference.sigma if reference.sigma else np.inf
    unsure = np.hypot(*samples.sigma.T) > max_sigma
    return first_reason(*unusable(samples), (outside, Reason.OUTSIDE), (unsure, Reason.UNSURE))


def correct(samples: Samples, reference: Reference, sums: RunningSums, min_history: int) -> Outcome:
    """Apply Eq. 1 to 7 to one person's rows."""
    reasons = distrust(samples, reference)
    points = reference.field.unwrap(samples.points)
    offsets = points - reference.centre - EYE_SIGNS[samples.eye, None] * reference.eye_centre
    trusted = (reasons == Reason.NONE) & samples.fits
    terms = history_terms(samples, offsets, trusted, reference.within_sd, sums)
    add_eye_pairs(terms, samples, offsets, trusted, sums)
    counted = terms[:, 0] > 0
    # From here on, an array has a row for each eye in each session or, online, for each sample.
    eye_sessions, terms, to_rows = sums.condense(samples.eye_session, terms)
    eyes = eye_sessions % len(EYES)
    person = History(sums.add("person", np.zeros_like(eyes), terms))
    eye = History(sums.add("eye", eyes, terms))
    session = History(sums.add("session", eye_sessions, terms))

    signs = EYE_SIGNS[eyes, None]
    levels = _split_offset(reference, person, eye, session, signs, min_history, sums.online)
    parts = [_expected_bias(*level) for level in levels]
    (person_bias, eye_bias, session_bias), lasting_offsets = zip(*parts, strict=True)
    bias = reference.shared_bias + signs * reference.shared_eye_bias + person_bias + session_bias
    _, person_offset, sampling_variance = levels[0]
    log_sd_ratio, its_sd = _log_sd_ratio(reference, eye, sampling_variance)
    gain = _gain(reference, log_sd_ratio, its_sd)
    part_odds = _part_odds(reference, eye, sums.online)
    weight, hold = _weight(
        reference, person_offset, sampling_variance, log_sd_ratio, its_sd, part_odds
    )

    # The eyes' disagreement needs no assumption about where the person looked.
    nothing_inferred = (bias == 0).all(1) & (gain == 1).all(1)
    weight[nothing_inferred] = 1
    alone = np.where((eye_bias != 0).any(1), Reason.EYES, Reason.NO_EVIDENCE)
    hold = np.where(nothing_inferred, alone, hold)
    bias, gain = weight * bias, 1 + weight * (gain - 1)
    eye_bias = eye_bias * weight.any(1, keepdims=True)

    if reference.on_screen and not reference.labelled:
        size = reference.field.size
        least_bias = size * spill(points / size, counted, sums)
        is_believable = np.abs(least_bias) <= STANDARD_ERRORS * BIAS_PER_PRECISION * eye.precision
        spills = (
            is_believable & (eye.fixations >= min_history) & (least_bias * (least_bias - bias) > 0)
        )
        bias = np.where(spills, least_bias, bias)
        hold = np.where(spills.any(1) & (hold != Reason.NONE), Reason.SPILL, hold)

    is_short = _is_short(reference, eye, min_history)
    stop = first_reason((bool(reference.cohort_mismatch), Reason.COHORT), (is_short, Reason.SHORT))
    goes_on = (stop == Reason.NONE)[:, None]
    # This is Eq. 7. The offsets become the shifts in place, since a log may have millions of rows.
    offsets *= (goes_on * (gain - 1))[to_rows]
    offsets -= (goes_on * (bias + eye_bias + (gain - 1) * sum(lasting_offsets)))[to_rows]
    return Outcome(offsets, reasons, np.where(goes_on[:, 0], hold, stop).astype(np.uint8)[to_rows])


def is_far(offset: Floats, offset_sd: Floats, reference: Reference) -> Flags:
    """Flag the (N, 2) offsets that are too large to be a bias like the other people's."""
    limit = np.maximum(_MAX_BETWEEN_SDS[reference.field.unit] * offset_sd, reference.within_sd)
    return np.asarray((np.abs(offset) > limit).any(1))


def _split_offset(
    reference: Reference,
    person: History,
    eye: History,
    session: History,
    signs: Floats,
    min_history: int,
    online: bool,
) -> list[tuple[Level, Floats, Floats]]:
    """Return each level of Eq. 1, with its offset and that offset's sampling variance (Eq. 2)."""

    def sampling_variance(level: Level, history: History) -> Floats:
        unmeasured_share = np.abs(1 - history.fixations * level.per_fixation)
        if online:
            unmeasured_share += _UNFINISHED_FIXATIONS * level.per_fixation
        return (
            np.minimum(unmeasured_share, 1) * reference.within_sd**2 / history.independent_fixations
        )

    # Within a frame both eyes look at one point, so their difference has next to no sampling error.
    half = person.half_difference
    is_paired = half.count >= min_history
    person_offset = person.mean - is_paired * person.eye_balance * half.mean
    eye_offset = np.where(is_paired, signs * half.mean, eye.mean - person.mean)
    paired_variance = half.variance / eye.independent_fixations
    eye_variance = np.where(is_paired, paired_variance, sampling_variance(reference.eye, eye))
    session_offset = np.where(session.count > 0, session.mean - eye.mean, 0)
    return [
        (reference.person, person_offset, sampling_variance(reference.person, eye)),
        (reference.eye, eye_offset, eye_variance),
        (reference.session, session_offset, sampling_variance(reference.session, session)),
    ]


def _expected_bias(
    level: Level, offset: Floats, sampling_variance: Floats
) -> tuple[Floats, Floats]:
    """Return the part of an offset that is bias, and the part that is bias or habit (Eq. 3)."""
    bias_variance, habit_variance = level.bias_variance, level.habit_variance
    if habit_variance is None:
        habit_variance = np.maximum(offset**2 - (0 if bias_variance is None else bias_variance), 0)
    if bias_variance is None:
        by_chance = STANDARD_ERRORS**2 * (habit_variance + sampling_variance)
        bias_variance = np.maximum(offset**2 - by_chance, 0)
    scaled = offset / (bias_variance + habit_variance + sampling_variance + TINY**2)
    return scaled * bias_variance, scaled * (bias_variance + habit_variance)


def _log_sd_ratio(
    reference: Reference, eye: History, sampling_variance: Floats
) -> tuple[Floats, Floats]:
    """Return the log of each history's SD over the usual at its length, and the SD of that log."""
    sampling_share = sampling_variance / reference.within_sd**2
    usual_variance = reference.within_sd**2 * np.maximum(1 - sampling_share, 0.1)
    log_ratio = np.log((eye.variance + TINY**2) / usual_variance) / 2
    return log_ratio, np.sqrt(reference.log_sd_variation**2 + sampling_share / 2)


def _gain(reference: Reference, log_sd_ratio: Floats, its_sd: Floats) -> Floats:
    """Return the gain of Eq. 4, which follows a history's SD only as far as people's SDs reach."""
    limit = STANDARD_ERRORS * reference.log_sd_variation
    reliability = (reference.log_sd_variation / its_sd) ** 2
    expected = reliability * np.clip(log_sd_ratio, -limit, limit)
    return np.asarray(reference.gain * np.exp(reference.gain_slope * expected))


def _part_odds(reference: Reference, eye: History, online: bool) -> Floats:
    """Return the prior odds of Eq. 5. A finished log that is short may lack a part of the field."""
    if online or reference.person.per_fixation == 0:
        return np.full((1, 1), _PART_ODDS)
    return np.maximum(1 - eye.fixations * reference.person.per_fixation, _PART_ODDS)


def _weight(
    reference: Reference,
    offset: Floats,
    sampling_variance: Floats,
    log_sd_ratio: Floats,
    its_sd: Floats,
    odds: Floats,
) -> tuple[Floats, Codes]:
    """Return the (N, 2) share of the correction to apply (Eq. 5), and the `Reason` if it is low.

    Someone who keeps to one side is both off centre and narrow. A bias is only the first.
    """
    offset_sd = np.sqrt(reference.between_sd**2 + sampling_variance)
    as_whole = _student(offset, offset_sd) * _student(log_sd_ratio, its_sd)
    side = _PART_OFFSET * reference.within_sd
    side_sd = np.hypot(offset_sd, _PART_OFFSET_SD * reference.within_sd)
    at_a_side = (_normal(offset - side, side_sd) + _normal(offset + side, side_sd)) / 2
    too_wide = np.maximum(log_sd_ratio - _PART_LOG_SD, 0)
    evidence = at_a_side * _normal(too_wide, np.hypot(its_sd, _PART_LOG_SD_SD)) / as_whole
    # A part on one axis, a part on the other, and a part on both are equally likely beforehand.
    other = evidence[:, ::-1]
    whole_chance = (1 + odds * other) / (1 + odds * (other + evidence * (1 + other)))
    weight = np.clip(2 * whole_chance - 0.5, 0, 1)  # so that clear cases get all or nothing

    too_far = is_far(offset, offset_sd, reference)
    limit = np.log(_MAX_SD_RATIO) + STANDARD_ERRORS * its_sd
    has_odd_sd = (np.abs(log_sd_ratio) > limit).any(1)
    weight[too_far | has_odd_sd] = 0
    return weight, first_reason(
        (too_far, Reason.FAR),
        (has_odd_sd, Reason.SPREAD),
        ((weight == 0).all(1), Reason.PART),
        ((weight == 0).any(1), Reason.ONE_AXIS),
        ((weight < 0.5).any(1), Reason.MOSTLY),
    )


def _is_short(reference: Reference, eye: History, min_history: int) -> Flags:
    """Flag the histories that are too short to be compared with those of labelled people."""
    if not reference.labelled:
        return eye.count[:, 0] < min_history
    fixations = eye.fixations[:, 0]
    return (fixations < min_history) & (fixations * reference.person.per_fixation < _SHORT_SHARE)


def _normal(values: Floats, sd: Floats) -> Floats:
    return np.asarray(np.exp(-((values / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi)))


def _student(values: Floats, scale: Floats) -> Floats:
    """Return the density of Student's t with three degrees of freedom, for its heavy tails."""
    return np.asarray(2 / (np.pi * np.sqrt(3) * scale * (1 + (values / scale) ** 2 / 3) ** 2))
