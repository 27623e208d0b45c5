"""Refine any tracker's gaze log. This is what `gazeline refine` calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.progress import say
from gazeline.refinement import video_table
from gazeline.refinement.job import FitOn, GivenReference, RefinementJob, rows_to_fit
from gazeline.refinement.migration import model_reference
from gazeline.refinement.outcome import (
    Outcome,
    Reason,
    summarise_people,
    with_original_flags,
    with_points,
    with_verdicts,
)
from gazeline.refinement.refiner import Method
from gazeline.refinement.remarks import remarks_on
from gazeline.storage.onnx_metadata import card_of, is_model, transform_of
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.tables import cells
from gazeline.storage.tables.columns import ANGLES, FIT_ON_ROW, TEXTS, named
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
from gazeline.tracking.model_uri import SHIPPED_NAME, is_model_uri, local_model

if TYPE_CHECKING:
    from gazeline.refinement.transform_network import PersonTransform

type Weights = Path | str | bytes | None  # of a transform; None stands for the shipped ones
type Tables = pl.DataFrame | TablePath | Sequence[TablePath]

_REFINED_COLUMNS = "^refined_(online_)?(pitch_deg|yaw_deg|x_px|y_px)$"

NO_REFERENCE = """Nothing says where these people really looked, so nothing was done. Choose one:
  --reference TABLE    other people's predictions and truth, from the same set-up
  --reference MODEL    your own gazeline model that made these predictions, for several people
  --reference cohort   assume that everyone looked, on average, where their group did
  --screen WxH         assume that everyone looked, on average, at the screen's centre (for pixels)
Or give the table true_… columns for other people, or for rows marked in a calibration column."""

EMPTY_MODEL = (
    "--reference had no effect. That model was not cross-validated on people, so it does not know "
    "where they look, or how its errors differ between them."
)

UNUSED_TRANSFORM = (
    "--transform had no effect. The default method uses it only offline, and only if it helps "
    "labelled people, and no method uses it with --fit-on."
)


@dataclass(frozen=True)
class Refinement:
    """This is what `refine` returns.

    Attributes:
        table: Every row and column of the input, with `refined_…`, `valid` and `note`.
        people: A row for each person, with `rows`, `corrected_rows`, `shift_…`, `gain_…` and
            `reason`.
        remarks: What was assumed, what was left out, and what would help.
    """

    table: pl.DataFrame
    people: pl.DataFrame
    remarks: list[str]
    job: RefinementJob  # with this and the weights, the report scores the other methods
    weights: Weights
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
            `person`, and `pitch_deg` and `yaw_deg` or `x_px` and `y_px`. A file may instead be one
            person's, or a known tracker's export.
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
        transform: A file from `gazeline train-pt`. The paper's method uses it in place of the
            model's or the shipped one. The default method uses it if it helps labelled people.

    Returns:
        The refined `table`, a summary of its `people`, and `remarks` on what was assumed.

    Raises:
        GazelineError: A file cannot be read, a column is missing, or no reference is given.

    Example:
        Refine a folder of logs against a pilot study that has truth:

            result = gazeline.refine("logs/*.csv", reference="pilot.csv")
            print(result.people)
            result.write("refined.parquet")
    """
    size_px = screen_size(screen_px)
    given, settings, weights = open_reference(reference, method, transform, columns, size_px)
    network = None
    if method == "paper" or transform is not None:
        network = load_transform(weights)
    as_given = with_original_flags(read_logs_as_given(_as_sources(tables), columns, size_px))
    table = _with_fit_on_rows(without_placeholders(as_given), fit_on)
    is_video = video_table.is_from_video(table)
    if is_video and isinstance(given, pl.DataFrame) and video_table.is_from_video(given):
        given = video_table.normalised(given)
    job = RefinementJob(
        video_table.normalised(table) if is_video else table, given, size_px, fit_on
    )
    if not np.isfinite(job.log.samples.points).all(1).any():
        raise GazelineError(f"No row has a prediction in {' and '.join(job.quantities)}.")

    outcome = job.refine(settings, online=online, transform=network)
    # Whoever names a reference, or tries `refine` after `predict`, gets a table and advice.
    is_asked = reference is not None or screen_px is not None or is_video
    if (outcome.hold == Reason.NO_REFERENCE).all() and not is_asked:
        raise GazelineError(NO_REFERENCE)
    if online and _times_run_backward(table):
        say("Times run backward in places. Online, each row is refined from the rows above it.")

    remarks = remarks_on(job, outcome, for_paper=method == "paper", is_video=is_video)
    remarks += describe_lost(count_lost(as_given, table, job.quantities))
    if reference is not None and given is None:
        remarks.append(EMPTY_MODEL)
    if transform is not None and not job.used_transform:
        remarks.append(UNUSED_TRANSFORM)
    if screen_px is not None and job.quantities == ANGLES:
        remarks.append("--screen had no effect, since directions were refined and not pixels.")
    refined = _refined_columns(table, job, outcome)
    stale = set(table.select(_REFINED_COLUMNS).columns) - set(refined.columns)
    table = with_placeholders(table.drop(stale).with_columns(refined), as_given)
    return Refinement(
        table=with_verdicts(table, outcome.distrust, outcome.hold),
        people=summarise_people(job.log, outcome),
        remarks=remarks,
        job=job,
        weights=weights,
        untyped_columns=_untyped_columns(tables, table),
    )


def load_transform(weights: Weights) -> PersonTransform:
    """Load a Person-specific Transform. It alone needs torch, which takes seconds to import."""
    from gazeline.refinement.transform_network import PersonTransform  # noqa: PLC0415

    return PersonTransform.load(weights)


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
) -> tuple[GivenReference, Method, Weights]:
    """Read the reference of `refine` or `Stream`.

    Returns:
        The reference, the method's settings, and the weights for `load_transform`. A model
        brings the settings and the transform with which its workspace scored it. One that was
        not cross-validated, as the shipped one, gives None for the reference.
    """
    if method not in ("default", "paper"):
        raise GazelineError(f"The method must be default or paper, not {method!r}.")
    settings = Method.model_validate({"name": method})
    if reference is None:
        return None, settings, transform
    if isinstance(reference, str) and reference == "cohort":
        return "cohort", settings, transform
    if isinstance(reference, TablePath) and _names_model(reference):
        with local_model(reference) as model:
            card = card_of(model)
            weights = transform_of(model, card) if transform is None else transform
        settings = settings.model_copy(update=card.get("refinement_settings", {}))
        return model_reference(card, Path(reference)), settings, weights
    table = read_logs(_as_sources(reference), columns, screen_px)
    return with_original_flags(table), settings, transform


def _names_model(reference: TablePath) -> bool:
    """Return whether a reference is a model, and not a table."""
    return reference == SHIPPED_NAME or is_model_uri(reference) or is_model(Path(reference))


def _refined_columns(table: pl.DataFrame, job: RefinementJob, outcome: Outcome) -> pl.DataFrame:
    refined = with_points(job.table, "refined_", job.quantities, outcome)
    refined = refined.select(named("refined_", job.quantities))
    if not video_table.is_from_video(table):
        return refined
    is_moved = np.asarray((np.abs(outcome.shifts) > 0).any(1))
    return video_table.refined_columns(table, job.quantities, refined.to_numpy(), is_moved)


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
