"""Put a gaze table beside its reference, and refine its people one after another."""

from typing import Literal

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.progress import track
from gazeline.refinement.default_method.reference import MIN_PEOPLE, Reference
from gazeline.refinement.default_method.selection import References
from gazeline.refinement.field import screen_field, unwrap
from gazeline.refinement.gaze_log import GazeLog, has_screens
from gazeline.refinement.outcome import Outcome
from gazeline.refinement.person_transform import AffineEstimator
from gazeline.refinement.refiner import Method, Refiner
from gazeline.refinement.state import RunningSums
from gazeline.storage.tables.cells import tidy
from gazeline.storage.tables.columns import (
    PIXELS,
    SCREEN,
    Quantities,
    named,
    quantities_in,
    unit_of,
)

type GivenReference = pl.DataFrame | Reference | Literal["cohort"] | None
type FitOn = tuple[str, str]  # a column and a value

_ONLINE_BATCH_ROWS = 10_000  # bounds the memory, since online every row has sums of its own

# On how much labelled data the default method tries a transform
_MAX_TRIAL_PEOPLE, _MAX_TRIAL_SAMPLES = 6, 20_000


class RefinementJob:
    """A job is a gaze table with its reference, and can be refined by any method."""

    def __init__(
        self,
        table: pl.DataFrame,
        reference: GivenReference = None,
        screen_px: Floats | None = None,
        fit_on: FitOn | None = None,
        *,
        history: pl.Expr | None = None,
    ) -> None:
        """Choose the columns to refine, and the source of each person's reference.

        Args:
            table: The rows to refine, as `read_logs` gives them.
            reference: Other people's table, a model's reference, or "cohort". With None, the
                truth of the table's other people is used, or else the screen's centre.
            screen_px: The screen's width and height, for rows that do not have their own.
            fit_on: The column and value of the rows in which everyone looked alike.
            history: Each row's history by name, if parts of a person are to be refined apart.
        """
        self.table = table
        self.quantities = _choose_quantities(table, reference, screen_px)
        self.fit_on = fit_on
        self.has_given_reference = reference is not None
        # What the last `refine` found
        self.missed_targets: dict[str, list[tuple[float, float]]] = {}
        self.used_transform = False
        of_model = reference if isinstance(reference, Reference) else None
        if fit_on and of_model is not None:
            raise GazelineError("--fit-on needs a reference with such rows, and a model has none.")

        tables = [table, reference] if isinstance(reference, pl.DataFrame) else [table]
        have_screens = [has_screens(each, self.quantities) for each in tables]
        if of_model is not None:
            by_screen = False
        elif screen_px is None:
            by_screen = all(have_screens)
        else:
            by_screen = any(have_screens)

        def read(rows: pl.DataFrame) -> GazeLog:
            if by_screen and screen_px is not None:
                rows = _with_screen_size(rows, screen_px)
            return GazeLog(rows, self.quantities, rows_to_fit(rows, fit_on), by_screen=by_screen)

        self.log = read(table)
        labelled = None
        if isinstance(reference, pl.DataFrame):
            labelled = read(reference)
        elif reference is None:
            labelled = self.log

        screen = None
        if by_screen:
            screen = screen_field(None)
        elif self.quantities == PIXELS and screen_px is not None:
            screen = screen_field(screen_px)

        self.references = References(
            self.log,
            of_model=of_model,
            by_cohort=isinstance(reference, str),
            labelled=labelled,
            screen=screen,
            fits_on=fit_on is not None,
        )
        if isinstance(reference, pl.DataFrame) and not self.references.labelled_people:
            raise GazelineError(f"No row of the reference has {_both('true_', self.quantities)}.")

        self._histories = self.log
        if history is not None:
            self._histories = self.log.regrouped(table.select(history).to_series())

    def refine(
        self, method: Method, *, online: bool = False, transform: AffineEstimator | None = None
    ) -> Outcome:
        """Return the outcome for every row, in the table's order and units."""
        count = len(self.table)
        shifts = np.empty((count, 2), order="F")
        whole = Outcome(shifts, np.empty(count, np.uint8), np.empty(count, np.uint8))
        self.missed_targets, self.used_transform = {}, False
        helps: dict[int, bool] = {}  # by the identity of a reference, which people may share
        for name in track(self._histories.people, "refining"):
            batches = self._histories.batches_of(name, _ONLINE_BATCH_ROWS if online else count)
            person = self.table["person"][batches[0]][0]
            refiner = self.refiner(person, method, online=online)
            own_transform = transform
            if method.name == "default" and transform is not None:
                key = id(refiner.reference)
                if key not in helps:
                    helps[key] = not online and self._transform_helps(person, method, transform)
                own_transform = transform if helps[key] else None
            for rows in batches:
                part = refiner.refine(self.log.samples[rows], own_transform)
                whole.shifts[rows] = part.shifts * self.log.scale[rows]
                whole.distrust[rows] = part.distrust
                whole.hold[rows] = part.hold
            self.used_transform |= own_transform is not None and self.fit_on is None
            if (
                missed := refiner.calibration.missed_targets()
                + refiner.common_point.missed_targets()
            ):
                scale = self.log.scale[batches[0]][0]
                self.missed_targets[person] = [tuple(scale * target) for target in missed]
        return whole

    def refiner(self, person: str | None, method: Method, *, online: bool) -> Refiner:
        """Return a new refiner for one person, whose reference holds none of their truth."""
        reference = self.references.of(person, online=online, for_paper=method.name == "paper")
        return Refiner(
            unit=self.log.unit, reference=reference, method=method, sums=RunningSums(online=online)
        )

    def _transform_helps(self, person: str, method: Method, transform: AffineEstimator) -> bool:
        """Try a transform on labelled people. It must save `min_gain`, and fail at most one."""
        labelled, ratios = self.references.labelled, []
        if labelled is None or self.fit_on:
            return False
        for name in self.references.paired_people(person)[:_MAX_TRIAL_PEOPLE]:
            samples, errors = labelled[name][:_MAX_TRIAL_SAMPLES], []
            for tried in (transform, None):
                outcome = self.refiner(person, method, online=False).refine(samples, tried)
                points = samples.points + outcome.shifts
                misses = points - unwrap(samples.truth, points, labelled.unit)
                errors.append(np.nansum(np.hypot(*misses[samples.usable].T)))
            ratios.append(errors[0] / errors[1] if errors[1] > 0 else 1)
            if sum(ratio >= 1 for ratio in ratios) > 1:
                return False
        return len(ratios) >= MIN_PEOPLE and bool(np.mean(ratios) < 1 - method.min_gain)


def _choose_quantities(
    table: pl.DataFrame, reference: GivenReference, screen_px: Floats | None
) -> Quantities:
    """Choose angles or pixels: the kind with a reference, and of both, pixels on a known screen."""
    found = quantities_in(table.columns, "")
    if not found:
        raise GazelineError(
            "The table needs the columns pitch_deg and yaw_deg, or x_px and y_px. Name yours "
            f"with --column, as in --column x_px=GazeX. It has: {', '.join(table.columns[:30])}."
        )
    knows_screen = screen_px is not None
    if isinstance(reference, Reference):
        usable = [each for each in found if unit_of(each) == reference.field.unit]
    elif isinstance(reference, pl.DataFrame):
        usable = [each for each in found if each in quantities_in(reference.columns, "true_")]
    else:
        labelled = quantities_in(table.columns, "", "true_")
        usable = labelled if labelled else found
        knows_screen = knows_screen or has_screens(table, PIXELS)
    if not usable:
        raise GazelineError(
            f"The table has {_both('', found[0])}, so its reference needs the same units: "
            f"{_both('true_', found[0])}."
        )
    return PIXELS if knows_screen and PIXELS in usable else usable[0]


def _with_screen_size(table: pl.DataFrame, screen_px: Floats) -> pl.DataFrame:
    """Fill in the screen's size wherever the table lacks it."""
    # As a pattern, a column that is absent matches nothing and is no error.
    return table.with_columns(
        pl.coalesce(pl.col(f"^{name}$"), size).alias(name)
        for name, size in zip(SCREEN, screen_px.tolist(), strict=True)
    )


def rows_to_fit(table: pl.DataFrame, fit_on: FitOn | None) -> pl.Expr | None:
    """Select the rows whose column has the value: as text in any case, or as a number."""
    if fit_on is None or table.is_empty():
        return None
    name, value = fit_on
    names = [each for each in table.columns if tidy(each) == tidy(name)]
    if not names:
        raise GazelineError(f"--fit-on needs the column {name} in the table and in its reference.")
    text = pl.col(name if name in names else names[0]).cast(pl.String)
    number = pl.lit(value).cast(pl.Float64, strict=False)
    same_text = text.str.to_lowercase() == value.lower()
    rows = same_text | (text.cast(pl.Float64, strict=False) == number)
    if not table.select(rows.any()).item():
        values = table.select(text.drop_nulls().unique(maintain_order=True).head(10)).to_series()
        raise GazelineError(f"No row has {name}={value}. There are: {values.to_list()}.")
    return rows


def _both(prefix: str, quantities: Quantities) -> str:
    return " and ".join(named(prefix, quantities))
