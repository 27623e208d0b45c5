"""Hold what a method decides for each row, and write it as columns and as a summary."""

import re
from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gazeline.geometry.angles import Floats, wrap_deg
from gazeline.refinement.gaze_log import Codes, GazeLog, Samples, Unit
from gazeline.storage.tables.columns import Quantities, named, unit_of


class Reason(IntEnum):
    """A reason says why a row is not trusted, or why its correction is held back."""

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


# Users' tables hold these texts, and `with_verdicts` finds them there to replace them.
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

_ANY_NOTE = "(^|; )(" + "|".join(re.escape(text) for text in NOTES.values() if text) + ")"
_HOLD_NOTE = r"(^|; )(not )?corrected( on one axis| only|:).*$"
_CORRECTED = (Reason.NONE, Reason.ONE_AXIS, Reason.MOSTLY)  # wholly or in part


@dataclass(frozen=True)
class Outcome:
    """An outcome is what a method decides for N rows."""

    shifts: Floats  # (N, 2): what to add to each point
    distrust: Codes  # the `Reason` why each row is not trusted
    hold: Codes  # the `Reason` why its correction is held back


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
    texts = [NOTES[Reason(code)] for code in (distrust, hold) if code != Reason.NONE]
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
    """Set the column `valid`, and add each row's reasons to the column `note`.

    The user's own notes are kept. Those of an earlier refinement are replaced.
    """
    notes = _notes(distrust, hold)
    if "note" in table.columns:
        given = table["note"].cast(pl.String)
        users_own = given.str.replace_all(_ANY_NOTE, "").str.strip_prefix("; ").replace("", None)
        # A row that came marked invalid keeps the reason that it came with.
        given_reason = given.str.replace(_HOLD_NOTE, "")
        is_explained = pl.Series(distrust == Reason.MARKED) & (given_reason.fill_null("") != "")
        old = given_reason.zip_with(is_explained, users_own)
        new = _notes(np.zeros_like(distrust), hold).zip_with(is_explained, notes)
        joined = pl.concat_str(pl.lit(old), pl.lit(new), separator="; ", ignore_nulls=True)
        notes = pl.select(joined.replace("", None)).to_series()
    return table.with_columns(valid=pl.Series(distrust == Reason.NONE), note=notes)


def summarise_people(log: GazeLog, outcome: Outcome) -> pl.DataFrame:
    """Return each person's rows, corrected rows, mean shift and commonest reason to hold back."""
    people = []
    for person in log.people:
        rows = log.rows_of(person)
        shifts, hold = outcome.shifts[rows], outcome.hold[rows]
        has_point = np.isfinite(shifts).all(1)
        corrected = has_point & np.isin(hold, _CORRECTED)
        mean_shift = shifts[has_point].sum(0) / max(has_point.sum(), 1)
        reason = Reason.LOST
        if has_point.any():
            reason = Reason(int(np.bincount(hold[has_point]).argmax()))
        if reason != Reason.NONE:
            words = NOTES[reason]
        elif log.samples.calibrates[rows].any():
            words = "corrected from calibration rows"
        else:
            words = "corrected"
        people.append((person, len(hold), corrected.sum(), *mean_shift, words))
    names = ["person", "rows", "corrected_rows", *named("shift_", log.quantities), "reason"]
    return pl.DataFrame(people, names, orient="row")


def _notes(distrust: Codes, hold: Codes) -> pl.Series:
    """Look each row's note up in a list of all pairs of reasons, so that long logs are quick."""
    of_all_pairs = pl.Series([note(first, second) for first in Reason for second in Reason])
    return of_all_pairs.gather(distrust.astype(np.uint32) * len(Reason) + hold)
