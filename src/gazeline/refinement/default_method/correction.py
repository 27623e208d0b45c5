"""The default method: correct a history only as far as the reference shows that it is wrong."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method.fitting import MIN_COHORT
from gazeline.refinement.default_method.reference import Level, Reference
from gazeline.refinement.gaze_log import EYE_SIGNS, EYES, Codes, Samples
from gazeline.refinement.likeness import likeness, narrowing
from gazeline.refinement.outcome import Outcome, Reason, first_reason, unusable
from gazeline.refinement.tally import Moments, RunningSums, powers

_MAX_WIDTHS = 6.0  # past the field's middle
MAX_SIGMAS = 2.5  # times the usual one
_MIN_FIT_SAMPLES = 3  # where everyone looked alike, a few samples are enough
_MIN_SAMPLES, _SHORT_SAMPLES = 9, 25  # where labelled people show that short histories work
_MAX_GAIN_DOUBTS = 2.5


def distrust(samples: Samples, reference: Reference) -> Codes:
    """Why each row may not shape a correction. No history is read, so wild rows cannot mislead."""
    field = reference.field
    middle = (field.low + field.high) / 2 + reference.common_bias
    reach = np.maximum(_MAX_WIDTHS * np.hypot(reference.width, reference.scatter), field.size)
    outside = (np.abs(field.unwrap(samples.points) - middle) > reach).any(1)
    unsure = np.hypot(*samples.sigma.T) > MAX_SIGMAS * (reference.sigma or np.inf)
    return first_reason(*unusable(samples), (outside, Reason.OUTSIDE), (unsure, Reason.UNSURE))


def correct(
    samples: Samples, reference: Reference, tally: RunningSums, min_history: int
) -> Outcome:
    reasons = distrust(samples, reference)
    offsets = reference.field.unwrap(samples.points) - reference.centre
    offsets -= EYE_SIGNS[samples.eye, None] * reference.eye_centre
    cells, values, back = tally.condense(
        samples.cell, powers(offsets, (reasons == Reason.NONE) & samples.fits)
    )
    eyes = cells % len(EYES)
    person = Moments(tally.add("person", np.zeros_like(cells), values))
    eye = Moments(tally.add("eye", eyes, values))
    session = Moments(tally.add("session", cells, values))
    session_mean = np.where(session.count > 0, session.mean, eye.mean)

    gain = _gain(reference, eye)
    bias = reference.common_bias + EYE_SIGNS[eyes, None] * reference.eye_bias
    for level, history, stray in (
        (reference.person, person, person.mean),
        (reference.eye, eye, eye.mean - person.mean),
        (reference.session, session, session_mean - eye.mean),
    ):
        bias = bias + _bias_in(stray, reference, level, history, gain)

    shares, hold = likeness(reference, person, eye)
    short = eye.count[:, 0] < _least_samples(reference, min_history)
    stopped = first_reason((bool(reference.doubt), Reason.COHORT), (short, Reason.SHORT))
    shares[stopped > 0] = 0
    stretch, shift = shares * (gain - 1), shares * (bias + (gain - 1) * session_mean)
    offsets *= stretch[back]
    offsets -= shift[back]
    return Outcome(offsets, reasons, np.where(stopped, stopped, hold)[back])


def _bias_in(
    stray: Floats, reference: Reference, level: Level, history: Moments, gain: Floats
) -> Floats:
    # A short history's mean strays more, by where the person happened to look.
    luck = reference.luck(level, history.count)
    variance = level.variance + luck
    if reference.labelled and reference.people < MIN_COHORT:
        # So few people say little of habits, so what is beyond their biases is taken for one.
        variance = np.maximum(variance, stray**2)
    return stray * ((1 - level.real_share) * level.variance + (1 - gain) * luck) / variance


def _gain(reference: Reference, history: Moments) -> Floats:
    ratio, doubt = narrowing(reference, history)
    most = _MAX_GAIN_DOUBTS * reference.spread_doubt
    trusted = np.clip(ratio, -most, most) * (reference.spread_doubt / doubt) ** 2
    return np.asarray(reference.gain * np.exp(reference.gain_slope * trusted))


def _least_samples(reference: Reference, min_history: int) -> float:
    if reference.offset_only:
        return _MIN_FIT_SAMPLES
    usual = 1 / (reference.eye.per_sample or reference.person.per_sample or 1)
    if reference.labelled and usual <= _SHORT_SAMPLES:
        return min(min_history, _MIN_SAMPLES)
    return min_history
