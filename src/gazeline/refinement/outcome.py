"""What a method decides for each row, and the words for it."""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.samples import Codes, Samples


class Reason(IntEnum):
    NONE = 0
    # Why a row is not trusted
    LOST = auto()
    MARKED = auto()
    OUTSIDE = auto()
    OUTLIER = auto()
    OTHER_EYE = auto()
    UNSURE = auto()
    # Why it is not corrected
    NO_REFERENCE = auto()
    COHORT = auto()
    SHORT = auto()
    FAR = auto()
    SPREAD = auto()
    PART = auto()
    ONE_AXIS = auto()
    MOSTLY = auto()


NOTES = {
    Reason.NONE: "",
    Reason.LOST: "no prediction",
    Reason.MARKED: "marked invalid in the input",
    Reason.OUTSIDE: "far outside the field of view",
    Reason.OUTLIER: "outside the field of view, and far from this eye's other samples",
    Reason.OTHER_EYE: "the other eye of this frame is not trusted",
    Reason.UNSURE: "far less certain than usual, as in a blink",
    Reason.NO_REFERENCE: "not corrected: too few other people to compare with",
    Reason.COHORT: "not corrected: the whole cohort is unlike the reference",
    Reason.SHORT: "not corrected: too few trusted samples",
    Reason.FAR: "not corrected: too far from where the reference looks",
    Reason.SPREAD: "not corrected: gaze spreads much more or less than the reference's",
    Reason.PART: "not corrected: seems to look at only a part of the field",
    Reason.ONE_AXIS: "corrected on one axis only: seems to look at only a part of the field",
    Reason.MOSTLY: "corrected only a little: may look at only a part of the field",
}


@dataclass(frozen=True)
class Outcome:
    moves: Floats  # (N, 2): what to add to each point
    distrust: Codes  # a `Reason` for each row
    hold: Codes


def first_reason(*cases: tuple[object, Reason]) -> Codes:
    """For each row, the reason of the first case whose flags hold."""
    reasons = np.zeros((), np.uint8)
    for flags, reason in reversed(cases):
        reasons = np.where(np.asarray(flags), np.uint8(reason), reasons)
    return reasons


def unusable(samples: Samples) -> list[tuple[object, Reason]]:
    return [(np.isnan(samples.points).any(1), Reason.LOST), (~samples.usable, Reason.MARKED)]


def note(distrust: int, hold: int) -> str | None:
    hold = Reason.NONE if distrust == Reason.LOST else hold
    return "; ".join(NOTES[Reason(code)] for code in (distrust, hold) if code) or None
