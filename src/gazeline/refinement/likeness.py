"""Whether one history is like the reference's, so that its offset may be taken for a bias."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method.reference import Reference
from gazeline.refinement.field import TINY
from gazeline.refinement.gaze_log import Codes
from gazeline.refinement.outcome import Reason, first_reason
from gazeline.refinement.tally import Moments

_MAX_SCATTERS = 7.0
_MAX_SPREAD_DOUBTS = 3.5
_MIN_SPREAD_RATIO = 1.3

# One half of a usual distribution: its mean in the whole's deviations, and its variance's share.
_HALF_MEAN, _HALF_VARIANCE = 0.83, 0.32
_HALF_MEAN_DOUBT, _HALF_SPREAD_DOUBT = 0.25, 0.08
_HALF_ODDS, _QUARTER_ODDS = 0.07, 0.25  # against the whole field, before any evidence
_FREEDOM = 3  # of Student's t: people differ with heavy tails


def narrowing(reference: Reference, history: Moments) -> tuple[Floats, Floats]:
    """The logarithm of each history's spread over the usual at its length, and its deviation."""
    luck = reference.luck(reference.eye, history.count) / reference.spread**2
    ratio = (history.variance + TINY**2) / (reference.spread**2 * np.maximum(1 - luck, 0.1))
    return np.log(ratio) / 2, np.sqrt(reference.spread_doubt**2 + luck / 2)


def likeness(reference: Reference, person: Moments, history: Moments) -> tuple[Floats, Codes]:
    """The (N, 2) share of the correction to apply on each axis, and the reason where it is low."""
    scatter = np.sqrt(reference.scatter**2 + reference.luck(reference.person, person.count))
    far = (np.abs(person.mean) > np.maximum(_MAX_SCATTERS * scatter, reference.width)).any(1)
    if reference.offset_only:
        return np.outer(~far, np.ones(2)), first_reason((far, Reason.FAR))

    ratio, doubt = narrowing(reference, history)
    whole = _whole_field_chance(reference, person.mean, scatter, ratio, doubt)
    shares = np.clip(2 * whole - 0.5, 0, 1)  # a ramp, so that live output does not jump
    limit = np.maximum(_MAX_SPREAD_DOUBTS * doubt, np.log(_MIN_SPREAD_RATIO))
    odd = np.abs(ratio) > limit
    unexplained = (odd & (shares > 0)).any(1)
    shares[far | unexplained] = 0
    return shares, first_reason(
        (far, Reason.FAR),
        (unexplained, Reason.SPREAD),
        ((shares == 0).all(1), Reason.PART),
        ((shares == 0).any(1), Reason.ONE_AXIS),
        ((shares < 0.5).any(1), Reason.MOSTLY),
    )


def _whole_field_chance(
    reference: Reference, offset: Floats, scatter: Floats, ratio: Floats, doubt: Floats
) -> Floats:
    """Someone who keeps to one side is both off centre and narrow. A bias is only the first."""
    side = _HALF_MEAN * reference.spread * np.sqrt(reference.signal_share)
    side_scatter = np.hypot(scatter, _HALF_MEAN_DOUBT * side)
    side_ratio = np.log(1 - (1 - _HALF_VARIANCE) * reference.signal_share) / 2
    at_a_side = (_density(offset - side, side_scatter) + _density(offset + side, side_scatter)) / 2
    as_half = at_a_side * _density(ratio - side_ratio, np.hypot(doubt, _HALF_SPREAD_DOUBT))
    evidence = as_half / (_density(offset, scatter) * _density(ratio, doubt))
    other = evidence[:, ::-1]
    return np.asarray(
        1 / (1 + evidence * (_HALF_ODDS + _QUARTER_ODDS * other) / (1 + _HALF_ODDS * other))
    )


def _density(values: Floats, deviation: Floats) -> Floats:
    return np.asarray(
        (1 + (values / deviation) ** 2 / _FREEDOM) ** (-(_FREEDOM + 1) / 2) / deviation
    )
