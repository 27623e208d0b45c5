"""A method's outcome as columns of a gaze table, and as a summary of each person."""

import re

import numpy as np
import polars as pl

from gazeline.refinement.outcome import NOTES, Outcome, Reason, note
from gazeline.refinement.refiner import refined
from gazeline.refinement.samples import Codes, Log
from gazeline.storage.tables.columns import Quantities, named, unit_of

_PARTLY = (Reason.ONE_AXIS, Reason.MOSTLY)
# Our words from an earlier refinement, which this one replaces.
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


def summary(log: Log, outcome: Outcome) -> pl.DataFrame:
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
