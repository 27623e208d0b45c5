"""What a method decides for each row, and the words for it."""

import re
from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np
import polars as pl

from gazeline.geometry.angles import Floats, wrap_deg
from gazeline.refinement.field import Unit
from gazeline.refinement.gaze_log import Codes, GazeLog, Samples
from gazeline.storage.tables.columns import Quantities, named, unit_of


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


def refined(points: Floats, moves: Floats, unit: Unit) -> Floats:
    """(N, 2) points after their moves, with angles in their usual range."""
    points = points + moves
    if unit == "deg":
        points[:, 0], points[:, 1] = points[:, 0].clip(-90, 90), wrap_deg(points[:, 1])
    return points


_PARTLY = (Reason.ONE_AXIS, Reason.MOSTLY)


_OLD_NOTE = "(^|; )(" + "|".join(re.escape(text) for text in NOTES.values() if text) + ")"


def with_points(
    table: pl.DataFrame, prefix: str, quantities: Quantities, outcome: Outcome
) -> pl.DataFrame:
    points = refined(table.select(quantities).to_numpy(), outcome.moves, unit_of(quantities))
    return table.with_columns(
        pl.Series(name, values, nan_to_null=True)
        for name, values in zip(named(prefix, quantities), points.T, strict=True)
    )


def with_verdicts(table: pl.DataFrame, distrust: Codes, hold: Codes) -> pl.DataFrame:
    """Set `valid`, and add to `note`."""
    notes = pl.Series([note(first, second) for first in Reason for second in Reason])
    ours = notes.gather(distrust.astype(np.uint32) * len(Reason) + hold).alias("note")
    if "note" in table.columns:
        theirs = table["note"].cast(pl.String)
        cleaned = theirs.str.replace_all(_OLD_NOTE, "").str.strip_prefix("; ").replace("", None)
        # A row that came marked invalid keeps the reason that it came with.
        kept = theirs.str.replace(r"(^|; )(not )?corrected( on one axis| only|:).*$", "")
        explained = pl.Series(distrust == Reason.MARKED) & (kept.fill_null("") != "")
        held = pl.Series([note(Reason.NONE, reason) for reason in Reason]).gather(hold)
        parts = kept.zip_with(explained, cleaned), held.zip_with(explained, ours)
        joined = pl.concat_str(*map(pl.lit, parts), separator="; ", ignore_nulls=True)
        ours = pl.select(note=joined.replace("", None)).to_series()
    return table.with_columns(pl.Series("valid", distrust == Reason.NONE), ours)


def summary(log: GazeLog, outcome: Outcome) -> pl.DataFrame:
    """For each person: rows, corrected rows, the mean shift, and the commonest reason."""
    people = []
    for person in log.people:
        rows = log.rows_of(person)
        moves, hold = outcome.moves[rows], outcome.hold[rows]
        found = np.isfinite(moves).all(1)
        corrected = found & np.isin(hold, [Reason.NONE, *_PARTLY])
        reason = Reason(int(np.bincount(hold[found]).argmax())) if found.any() else Reason.LOST
        words = "corrected"
        if log.samples.calibrates[rows].any():
            words = "corrected from calibration rows"
        shift = moves[found].sum(0) / max(found.sum(), 1)
        people.append((person, len(hold), corrected.sum(), *shift, NOTES[reason] or words))
    names = ["person", "rows", "corrected_rows", *named("shift_", log.quantities), "reason"]
    return pl.DataFrame(people, names, orient="row")
