"""Hold what a method decides for each row, and write it as columns and as a summary."""

import re
from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazeline.geometry.angles import Floats, wrap_deg
from gazeline.refinement.field import TINY, unwrap_about_mean
from gazeline.refinement.gaze_log import Codes, GazeLog, Samples, Unit, take_rows
from gazeline.refinement.state import group_sums
from gazeline.storage.tables.columns import Quantities, named, quantities_in, unit_of


class Reason(IntEnum):
    """A reason says why a row is not trusted, or why it is corrected as it is."""

    NONE = 0
    # Why a row is not trusted
    LOST = auto()
    MARKED = auto()
    OUTSIDE = auto()
    OUTLIER = auto()
    OTHER_EYE = auto()
    UNSURE = auto()
    # Why it is not corrected, or not fully
    NO_REFERENCE = auto()
    COHORT = auto()
    SHORT = auto()
    FAR = auto()
    SPREAD = auto()
    PART = auto()
    ONE_AXIS = auto()
    MOSTLY = auto()
    NO_EVIDENCE = auto()
    PROFILE = auto()
    # On what it is corrected, if not on where people look on average
    CALIBRATED = auto()
    SPILL = auto()
    EYES = auto()


# Users' tables hold these texts, and `with_original_flags` finds them there.
NOTES = {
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
    Reason.NO_EVIDENCE: "not corrected: nothing shows that the offset is a bias",
    Reason.PROFILE: "not corrected: already calibrated by a profile",
}
# A row that is corrected gets no note, but the summary says this of its person.
_CORRECTED = {
    Reason.NONE: "corrected",
    Reason.CALIBRATED: "corrected from calibration rows",
    Reason.SPILL: "corrected because gaze spills off the screen",
    Reason.EYES: "corrected only where the two eyes disagree",
}

_OUR_NOTES = "refine_note"  # the column that has our reasons, if the log has notes of its own
_ANY_NOTE = "(?:" + "|".join(re.escape(text) for text in NOTES.values()) + ")"
_DOUBTS = (Reason.OUTSIDE, Reason.OUTLIER, Reason.OTHER_EYE, Reason.UNSURE)


@dataclass(frozen=True)
class Outcome:
    """An outcome is what a method decides for N rows."""

    shifts: Floats  # (N, 2): what to add to each point
    distrust: Codes  # the `Reason` why each row is not trusted
    hold: Codes  # the `Reason` why its correction is held back, or what it rests on


def first_reason(*cases: tuple[ArrayLike, Reason]) -> Codes:
    """Return, for each row, the reason of the first case whose flag is set."""
    reasons = np.zeros((), np.uint8)
    for flags, reason in reversed(cases):
        reasons = np.where(flags, np.uint8(reason), reasons)
    return reasons


def unusable(samples: Samples) -> list[tuple[ArrayLike, Reason]]:
    """Return the cases for `first_reason` in which no method trusts a row."""
    return [(np.isnan(samples.points).any(1), Reason.LOST), (~samples.usable, Reason.MARKED)]


def note(distrust: int, hold: int) -> str | None:
    """Return one row's note, or None if there is nothing to say."""
    if distrust == Reason.LOST:
        return NOTES[Reason.LOST]
    texts = [NOTES[Reason(code)] for code in (distrust, hold) if code in NOTES]
    return "; ".join(texts) if texts else None


def shifted(points: Floats, shifts: Floats, unit: Unit) -> Floats:
    """Add shifts to (N, 2) points, and keep angles in their usual range."""
    points = points + shifts
    if unit == "deg":
        points[:, 0] = points[:, 0].clip(-90, 90)
        points[:, 1] = wrap_deg(points[:, 1])
    return points


def with_points(
    table: pl.DataFrame, prefix: str, quantities: Quantities, outcome: Outcome
) -> pl.DataFrame:
    """Add the corrected points to the table, as two columns under `prefix`."""
    points = shifted(table.select(quantities).to_numpy(), outcome.shifts, unit_of(quantities))
    return table.with_columns(
        pl.Series(name, values, nan_to_null=True)
        for name, values in zip(named(prefix, quantities), points.T, strict=True)
    )


def with_verdicts(table: pl.DataFrame, distrust: Codes, hold: Codes) -> pl.DataFrame:
    """Set the column `valid`, and write each row's reasons into `note` wherever that is empty.

    A log that has notes of its own also gets a column with all the reasons.
    """
    notes = _notes(distrust, hold)
    table = table.with_columns(valid=pl.Series(distrust == Reason.NONE))
    if "note" not in table.columns or table["note"].is_null().all():
        return table.with_columns(note=notes).drop(_OUR_NOTES, strict=False)
    own = table["note"].cast(pl.String)
    return table.with_columns(own.fill_null(notes), notes.alias(_OUR_NOTES))


def with_original_flags(table: pl.DataFrame) -> pl.DataFrame:
    """Undo what an earlier refinement did to the columns `valid` and `note`."""
    if not quantities_in(table.columns, "refined_") or not {"valid", "note"} <= set(table.columns):
        return table
    notes = pl.col("note").cast(pl.String)
    if _OUR_NOTES in table.columns:
        ours = pl.col(_OUR_NOTES).cast(pl.String)
        own: pl.Expr = pl.when(notes.ne_missing(ours)).then(notes)
    else:
        ending = f"(?:^|; )({_ANY_NOTE}(?:; {_ANY_NOTE})?)$"  # 0.1 added its reasons to a note
        ours, own = notes.str.extract(ending), notes.str.replace(ending, "").replace("", None)
    was_doubted = pl.any_horizontal(ours.str.starts_with(NOTES[reason]) for reason in _DOUBTS)
    return table.with_columns(valid=pl.col("valid") | was_doubted.fill_null(False), note=own)


def summarise_people(log: GazeLog, outcome: Outcome) -> pl.DataFrame:
    """Return each person's rows, corrected rows, mean shift, gain and commonest reason."""
    people = []
    for person in log.people:
        rows = log.rows_of(person)
        shifts, hold = outcome.shifts[rows], outcome.hold[rows]
        has_point = np.isfinite(shifts[:, 0])
        corrected = has_point & np.isin(hold, [*_CORRECTED, Reason.ONE_AXIS, Reason.MOSTLY])
        mean_shift = np.nansum(shifts, 0) / max(has_point.sum(), 1)
        trusted = np.flatnonzero(outcome.distrust[rows] == Reason.NONE)
        points = log.samples.points[rows] * log.scale[rows]
        eye_sessions = log.samples[rows].eye_session
        points, moves = take_rows(points, trusted), take_rows(shifts, trusted)
        gain = _gain(points, moves, eye_sessions[trusted], log.unit)
        reason = Reason.LOST
        if has_point.any():
            reason = Reason(int(np.bincount(hold[has_point]).argmax()))
        words = (NOTES | _CORRECTED)[reason]
        people.append((person, len(hold), corrected.sum(), *mean_shift, *gain, words))
    gains = [f"gain_{name.rsplit('_', 1)[0]}" for name in log.quantities]
    names = ["person", "rows", "corrected_rows", *named("shift_", log.quantities), *gains, "reason"]
    return pl.DataFrame(people, names, orient="row")


def _gain(points: Floats, shifts: Floats, eye_sessions: Codes, unit: Unit) -> Floats:
    """Return the slope of the refined points on the given ones, within an eye's session."""
    if len(points) == 0:
        return np.ones(2)
    points = unwrap_about_mean(points, unit)
    points = points - points[0]
    pairs = (points, shifts, points**2, points * shifts)
    terms = np.vstack([np.ones(len(points)), *(pair.T for pair in pairs)]).T
    count, *sums = np.hsplit(group_sums(eye_sessions, terms), [1, 3, 5, 7])
    point_sums, shift_sums, squares, products = sums
    means = point_sums / np.maximum(count, 1)
    covariance, variance = (
        (products - means * shift_sums).sum(0),
        (squares - means * point_sums).sum(0),
    )
    return np.asarray(1 + np.where(variance > TINY, covariance, 0) / np.maximum(variance, TINY))


def _notes(distrust: Codes, hold: Codes) -> pl.Series:
    """Look each row's note up in a list of all pairs of reasons, so that long logs are quick."""
    of_all_pairs = pl.Series([note(first, second) for first in Reason for second in Reason])
    return of_all_pairs.gather(distrust.astype(np.uint32) * len(Reason) + hold)
