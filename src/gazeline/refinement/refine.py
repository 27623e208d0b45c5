"""Refine any tracker's gaze log. This is what `gazeline refine` calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.progress import say
from gazeline.refinement.default_method.reference import model_reference
from gazeline.refinement.job import FitOn, GivenReference, RefinementJob, rows_to_fit
from gazeline.refinement.outcome import Reason, summarise_people, with_points, with_verdicts
from gazeline.refinement.refiner import Method
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.onnx_metadata import card_of, is_model, transform_of
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.tables import cells
from gazeline.storage.tables.columns import FIT_ON_ROW, TEXTS
from gazeline.storage.tables.formats import suffix_of, write_table
from gazeline.storage.tables.logs import (
    ColumnMap,
    TablePath,
    find_logs,
    read_logs,
    read_logs_as_given,
)
from gazeline.storage.tables.lost import (
    count_lost,
    describe_lost,
    with_placeholders,
    without_placeholders,
)
from gazeline.tracking.model_uri import is_model_uri, local_model

Tables = pl.DataFrame | TablePath | Sequence[TablePath]

NO_REFERENCE = """Nothing says where these people really looked, so nothing was done. Choose one:
  --reference TABLE    other people's predictions and truth, from the same set-up
  --reference MODEL    the folder of the gazeline model that made these predictions
  --reference cohort   assume that everyone looked, on average, where their group did
  --screen WxH         assume that everyone looked, on average, at the screen's centre (for pixels)
Or give the table true_… columns for other people, or for rows marked in a calibration column."""


@dataclass(frozen=True)
class Refinement:
    """This is what `refine` returns.

    Attributes:
        table: Every row and column of the input, with `refined_…`, `valid` and `note`.
        people: A row for each person, with `rows`, `corrected_rows`, `shift_…` and `reason`.
        remarks: What was assumed, and any way in which the cohort is unlike the reference.
    """

    table: pl.DataFrame
    people: pl.DataFrame
    remarks: list[str]
    job: RefinementJob  # with this and the transform, the report scores the other methods
    transform: PersonTransform
    untyped_columns: list[str]  # those of a text file that gazeline does not know, and left as text

    def write(self, path: Path | str) -> None:
        """Write `table`, whole or not at all. Formats that have types get numbers as numbers."""
        check_outside_stage_outputs(path)
        table = self.table
        if suffix_of(Path(path)) not in (".csv", ".tsv"):
            table = cells.with_plain_numbers(table, self.untyped_columns)
        write_table(table, Path(path))


def refine(
    tables: Tables,
    reference: Tables | None = None,
    *,
    screen_px: tuple[float, float] | None = None,
    online: bool = False,
    method: str = "default",
    fit_on: FitOn | None = None,
    columns: ColumnMap | None = None,
    transform: Path | str | None = None,
) -> Refinement:
    """Remove each person's own bias from a gaze log, without reading their truth.

    This also removes real differences in people's mean gaze. To compare people, use `fit_on`,
    or mark rows that have truth in a column `calibration`.

    Args:
        tables: The log, as a polars table, or as one or more files, folders or wildcards. It has
            `person`, and `pitch_deg` and `yaw_deg` or `x_px` and `y_px`.
        reference: What shows where people really look: other people's log with `true_…` columns,
            the gazeline model that made the predictions (a folder, an `.onnx` file or a registry
            URI), or "cohort" for the mean of the log's own people. With None, the truth of the
            log's other people is used, or else the screen's centre.
        screen_px: The screen's width and height, for a log in pixels.
        online: Whether to refine each row from that person's earlier rows alone.
        method: "default", which holds back where a correction may do harm, or "paper" for VM, SC
            and PT as published.
        fit_on: A column and a value, such as `("trial", "cross")`, that mark the rows in which
            everyone looked alike. An offset is fitted on those, and applied to all rows.
        columns: Your names for gazeline's columns, such as `{"x_px": "GazeX"}`.
        transform: A file from `gazeline train-pt`, to use in place of the model's or the shipped
            Person-specific Transform.

    Returns:
        The refined `table`, a summary of its `people`, and `remarks` on what was assumed.

    Raises:
        GazelineError: A file cannot be read, a column is missing, or there is no reference.

    Example:
        Refine a folder of logs against a pilot study that has truth:

            result = gazeline.refine("logs/*.csv", reference="pilot.csv")
            print(result.people)
            result.write("refined.parquet")
    """
    size_px = screen_size(screen_px)
    given, settings, weights = open_reference(reference, method, transform, columns, size_px)
    network = PersonTransform.load(weights)
    as_given = read_logs_as_given(_as_sources(tables), columns, size_px)
    table = _with_fit_on_rows(without_placeholders(as_given), fit_on)
    job = RefinementJob(table, given, size_px, fit_on)
    if not np.isfinite(job.log.samples.points).all(1).any():
        raise GazelineError(f"No row has a prediction in {' and '.join(job.quantities)}.")

    outcome = job.refine(settings, online=online, transform=network)
    if (outcome.hold == Reason.NO_REFERENCE).all():
        raise GazelineError(NO_REFERENCE)
    if online and _times_run_backward(table):
        say("Times run backward in places. Online, each row is refined from the rows above it.")

    remarks = [job.assumption]
    if (outcome.hold == Reason.COHORT).any():
        for mismatch in job.references.cohort_mismatches:
            remarks.append(f"The cohort is unlike the reference: {mismatch}.")
    remarks += describe_lost(count_lost(as_given, table, job.quantities))
    refined = with_placeholders(with_points(table, "refined_", job.quantities, outcome), as_given)
    return Refinement(
        table=with_verdicts(refined, outcome.distrust, outcome.hold),
        people=summarise_people(job.log, outcome),
        remarks=remarks,
        job=job,
        transform=network,
        untyped_columns=_untyped_columns(tables, table),
    )


def screen_size(screen_px: tuple[float, float] | None) -> Floats | None:
    """Check a screen's width and height, and return them as an array."""
    if screen_px is None:
        return None
    if not all(0 < side < 10**6 for side in screen_px):
        raise GazelineError(f"{screen_px} is not a screen's width and height in pixels.")
    return np.array(screen_px, float)


def open_reference(
    reference: Tables | None,
    method: str,
    transform: Path | str | None,
    columns: ColumnMap | None,
    screen_px: Floats | None,
) -> tuple[GivenReference, Method, Path | str | bytes | None]:
    """Read the reference of `refine` or `Stream`.

    Returns:
        The reference, the method's settings, and the weights for `PersonTransform.load`. A model
        brings the settings and the transform with which its workspace scored it.
    """
    if method not in ("default", "paper"):
        raise GazelineError(f"The method must be default or paper, not {method!r}.")
    settings = Method.model_validate({"name": method})
    if reference is None:
        return None, settings, transform
    if isinstance(reference, str) and reference == "cohort":
        return "cohort", settings, transform
    if isinstance(reference, TablePath) and (is_model_uri(reference) or is_model(Path(reference))):
        with local_model(reference) as model:
            card = card_of(model)
            weights = transform_of(model, card) if transform is None else transform
        settings = settings.model_copy(update=card.get("refinement_settings", {}))
        return model_reference(card, Path(reference)), settings, weights
    return read_logs(_as_sources(reference), columns, screen_px), settings, transform


def _with_fit_on_rows(table: pl.DataFrame, fit_on: FitOn | None) -> pl.DataFrame:
    """Mark the rows that were fitted on, so that no score counts them, and clear older marks."""
    rows = rows_to_fit(table, fit_on)
    if rows is not None:
        return table.with_columns(rows.fill_null(False).alias(FIT_ON_ROW))
    if FIT_ON_ROW in table.columns:
        return table.with_columns(pl.lit(False).alias(FIT_ON_ROW))
    return table


def _as_sources(tables: Tables) -> pl.DataFrame | Sequence[TablePath]:
    return [tables] if isinstance(tables, TablePath) else tables


def _untyped_columns(tables: Tables, table: pl.DataFrame) -> list[str]:
    sources = _as_sources(tables)
    if isinstance(sources, pl.DataFrame):
        return []
    if any(path.suffix.lower() == ".parquet" for path in find_logs(sources)):
        return []
    return [name for name, kind in table.schema.items() if kind == pl.String and name not in TEXTS]


def _times_run_backward(table: pl.DataFrame) -> bool:
    if "time_s" not in table.columns:
        return False
    history = [name for name in ("person", "session", "eye") if name in table.columns]
    steps_s = pl.col("time_s").diff().over(history)
    return bool(table.select((steps_s < 0).any()).item())
