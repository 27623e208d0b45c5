"""A gaze table beside its reference, ready to be refined by any method."""

from typing import Literal

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.progress import track
from gazeline.refinement.default_method.reference import Reference
from gazeline.refinement.default_method.selection import References
from gazeline.refinement.field import screen_field
from gazeline.refinement.gaze_log import GazeLog, has_screens
from gazeline.refinement.outcome import Outcome
from gazeline.refinement.refiner import Method, Refiner
from gazeline.refinement.tally import RunningSums
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.tables.cells import tidy
from gazeline.storage.tables.columns import (
    PIXELS,
    SCREEN,
    Quantities,
    named,
    quantities_in,
    unit_of,
)

COHORT: Literal["cohort"] = "cohort"
NO_REFERENCE = """Nothing says where these people really looked, so nothing was done. Choose one:
  --reference TABLE    other people's predictions and truth, from the same set-up
  --reference MODEL    the folder of the gazeline model that made these predictions
  --reference cohort   assume that everyone looked, on average, where their group did
  --screen WxH         assume that everyone looked, on average, at the screen's centre (for pixels)
Or give the table true_… columns for other people, or for rows marked in a calibration column."""

Given = pl.DataFrame | Reference | Literal["cohort"] | None
FitOn = tuple[str, str]  # a column and a value

_CHUNK_ROWS = 20_000  # of online work, which would otherwise hold its sums for every row


class RefinementJob:
    """`table`, and a `reference` that is a table, are as `read_logs` gives them."""

    def __init__(
        self,
        table: pl.DataFrame,
        reference: Given = None,
        screen_px: Floats | None = None,
        fit_on: FitOn | None = None,
        *,
        history: pl.Expr | None = None,
    ) -> None:
        """`history` names parts of a person that are to be refined apart."""
        self.table = table
        self.quantities = quantities = _quantities(table, reference, screen_px)
        known = reference if isinstance(reference, pl.DataFrame) else None
        tables = [table] if known is None else [table, known]
        sized = [has_screens(each, quantities) for each in tables]
        by_screen = (all(sized) if screen_px is None else any(sized)) and not isinstance(
            reference, Reference
        )
        if by_screen and screen_px is not None:
            tables = [_with_screen(each, screen_px) for each in tables]
        if fit_on and isinstance(reference, Reference):
            raise GazelineError("--fit-on needs a reference with such rows, and a model has none.")
        logs = [
            GazeLog(each, quantities, _rows(each, fit_on), by_screen=by_screen) for each in tables
        ]
        self.log = logs[0]
        self._parts = (
            self.log if history is None else self.log.regrouped(table.select(history).to_series())
        )
        self._owners = dict(
            table.select(part=pl.col("person") if history is None else history, person="person")
            .unique()
            .rows()
        )

        has_screen = quantities == PIXELS and (by_screen or screen_px is not None)
        self.references = References(
            self.log,
            fixed=reference if isinstance(reference, Reference) else None,
            by_cohort=isinstance(reference, str),
            labelled=logs[-1] if reference is None or known is not None else None,
            screen=screen_field(None if by_screen else screen_px) if has_screen else None,
            offset_only=fit_on is not None,
        )
        self._fit_on = fit_on
        if known is not None and not self.references.labelled_people:
            raise GazelineError(f"No row of the reference has {_both('true_', quantities)}.")

    def refiner(
        self, person: str | None, method: Method, *, online: bool, transform: PersonTransform | None
    ) -> Refiner:
        tried = transform if method.name == "default" and not online else None
        trial = None if tried is None else (tried, method.min_gain)
        reference = self.references.of(person, online=online, trial=trial)
        return Refiner(
            unit=self.log.unit, reference=reference, method=method, tally=RunningSums(online=online)
        )

    def refine(
        self, method: Method, *, online: bool = False, transform: PersonTransform | None = None
    ) -> Outcome:
        """For every row, in the table's order and units."""
        count = len(self.table)
        whole = Outcome(np.empty((count, 2)), np.empty(count, np.uint8), np.empty(count, np.uint8))
        for name in track(self._parts.people, "refining"):
            refiner = self.refiner(self._owners[name], method, online=online, transform=transform)
            for rows in self._parts.batches_of(name, _CHUNK_ROWS if online else count):
                part = refiner.refine(self.log.samples[rows], transform)
                whole.moves[rows] = part.moves * self.log.scale[rows]
                whole.distrust[rows], whole.hold[rows] = part.distrust, part.hold
        return whole

    @property
    def assumption(self) -> str:
        """What label-free correction takes for granted here, in words."""
        source, labelled = self.references, self.references.labelled_people
        if source.fixed:
            like = "where the model's cross-validated people did"
        elif source.by_cohort:
            like = "where their group did"
        elif source.labelled is not self.log:
            like = "where the reference's people did"
        elif labelled and len(self.log.people) > 1:
            like = "where the table's other labelled people did"
        elif source.screen:
            like = "at the centre of the screen"
        else:
            return "Only calibration rows were used, so nothing was assumed."
        if self._fit_on:
            return f"Assumed: in the rows with {'='.join(self._fit_on)}, everyone looked {like}."
        return (
            f"Assumed: everyone looked, on average, {like}. That removes real differences in mean "
            "gaze too; to compare people, use --fit-on or calibration rows."
        )


def _quantities(table: pl.DataFrame, reference: Given, screen_px: Floats | None) -> Quantities:
    """Of a table with both angles and pixels, the kind that has a reference."""
    found = quantities_in(table.columns, "")
    if not found:
        raise GazelineError(
            "The table needs the columns pitch_deg and yaw_deg, or x_px and y_px. Name yours "
            f"with --column, as in --column x_px=GazeX. It has: {', '.join(table.columns[:30])}."
        )
    if isinstance(reference, Reference):
        shared = [each for each in found if unit_of(each) == reference.field.unit]
    elif isinstance(reference, pl.DataFrame):
        shared = [each for each in found if each in quantities_in(reference.columns, "true_")]
    else:
        labelled = [each for each in found if each in quantities_in(table.columns, "true_")]
        on_screen = screen_px is not None or has_screens(table, PIXELS)
        return (labelled or found)[-1 if on_screen else 0]
    if not shared:
        raise GazelineError(
            f"The table has {_both('', found[0])}, so its reference needs the same units: "
            f"{_both('true_', found[0])}."
        )
    return shared[0 if screen_px is None else -1]


def _with_screen(table: pl.DataFrame, screen_px: Floats) -> pl.DataFrame:
    return table.with_columns(
        pl.coalesce(pl.col(f"^{name}$"), size).alias(name)
        for name, size in zip(SCREEN, screen_px.tolist(), strict=True)
    )


def _rows(table: pl.DataFrame, fit_on: FitOn | None) -> pl.Expr | None:
    if fit_on is None or table.is_empty():
        return None
    name, value = fit_on
    names = [each for each in table.columns if tidy(each) == tidy(name)]
    if not names:
        raise GazelineError(f"--fit-on needs the column {name} in the table and in its reference.")
    text, wanted = pl.col(name if name in names else names[0]).cast(pl.String), pl.lit(value)
    same_number = text.cast(pl.Float64, strict=False) == wanted.cast(pl.Float64, strict=False)
    rows = (text.str.to_lowercase() == value.lower()) | same_number
    if not table.select(rows.any()).item():
        values = table.select(text.drop_nulls().unique(maintain_order=True).head(10)).to_series()
        raise GazelineError(f"No row has {name}={value}. There are: {values.to_list()}.")
    return rows


def _both(prefix: str, quantities: Quantities) -> str:
    return " and ".join(named(prefix, quantities))
