"""Refine any tracker's gaze log: what `gazeline refine` calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.models.onnx_metadata import card_of, is_model, transform_of
from gazeline.progress import say
from gazeline.refinement.default_method.reference import model_reference
from gazeline.refinement.job import COHORT, NO_REFERENCE, FitOn, Given, RefinementJob
from gazeline.refinement.outcome import Reason, summary, with_points, with_verdicts
from gazeline.refinement.refiner import Method
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.tables import cells
from gazeline.storage.tables.columns import TEXTS
from gazeline.storage.tables.formats import suffix_of, write_table
from gazeline.storage.tables.logs import ColumnMap, TablePath, find_logs, read_logs
from gazeline.tracking.model_uri import is_model_uri, local_model

Tables = pl.DataFrame | TablePath | Sequence[TablePath]


@dataclass(frozen=True)
class Setup:
    """What a refinement works with, apart from the rows to refine."""

    reference: Given
    method: Method
    transform: TablePath | bytes | None  # for `PersonTransform.load`


@dataclass(frozen=True)
class Refinement:
    table: pl.DataFrame  # every row and column of the input, with refined_…, valid and note
    people: pl.DataFrame  # a row each: rows, corrected_rows, shift_… and reason
    remarks: list[str]  # what was assumed, and any doubt about the cohort
    study: RefinementJob
    transform: PersonTransform
    untyped: list[str]  # the columns of a text file that gazeline does not know, and left as text

    def write(self, path: TablePath) -> None:
        """Write `table`, whole or not at all. Formats with types get numbers as numbers."""
        check_outside_stage_outputs(path)
        is_text = suffix_of(Path(path)) in (".csv", ".tsv")
        write_table(
            cells.with_plain_numbers(self.table, [] if is_text else self.untyped), Path(path)
        )


def refine(
    tables: Tables,
    reference: Tables | None = None,
    *,
    screen_px: tuple[float, float] | None = None,
    online: bool = False,
    method: str = "default",
    fit_on: FitOn | None = None,
    columns: ColumnMap | None = None,
    transform: TablePath | None = None,
) -> Refinement:
    """Correct each person's own error. docs/refine.md explains the arguments."""
    size_px = screen_size(screen_px)
    setup = open_setup(reference, method, transform, columns, size_px)
    settings, network = setup.method, PersonTransform.load(setup.transform)
    table = read_logs(_sources(tables), columns, size_px)
    study = RefinementJob(table, setup.reference, size_px, fit_on)
    if not np.isfinite(study.log.samples.points).all(1).any():
        raise GazelineError(f"No row has a prediction in {' and '.join(study.quantities)}.")
    outcome = study.refine(settings, online=online, transform=network)
    if (outcome.hold == Reason.NO_REFERENCE).all():
        raise GazelineError(NO_REFERENCE)
    if online and _runs_backward(table):
        say("Times run backward in places. Online, the past is the rows above.")

    remarks = [study.assumption]
    if (outcome.hold == Reason.COHORT).any():
        remarks += [
            f"The cohort is unlike the reference: {why}." for why in study.references.doubts
        ]
    result = with_points(table, "refined_", study.quantities, outcome)
    result = with_verdicts(result, outcome.distrust, outcome.hold)
    return Refinement(
        result, summary(study.log, outcome), remarks, study, network, _untyped(tables, table)
    )


def screen_size(screen_px: tuple[float, float] | None) -> Floats | None:
    if screen_px is not None and not all(0 < side < 10**6 for side in screen_px):
        raise GazelineError(f"{screen_px} is no screen's width and height in pixels.")
    return None if screen_px is None else np.array(screen_px, float)


def open_setup(
    reference: Tables | None,
    method: str,
    transform: TablePath | None,
    columns: ColumnMap | None,
    screen_px: Floats | None,
) -> Setup:
    """Read the arguments that `refine` and `Stream` share.

    A model brings the settings and the transform with which its workspace scored it.
    """
    if method not in ("default", "paper"):
        raise GazelineError(f"The method is default or paper, not {method!r}.")
    settings = Method(name="paper" if method == "paper" else "default")
    if reference is None:
        return Setup(None, settings, transform)
    if isinstance(reference, str) and reference == COHORT:
        return Setup(COHORT, settings, transform)
    if isinstance(reference, TablePath) and (is_model_uri(reference) or is_model(Path(reference))):
        with local_model(reference) as model:
            card = card_of(model)
            own_transform = transform or transform_of(model, card)
        settings = settings.model_copy(update=card.get("refinement_settings", {}))
        return Setup(model_reference(card, Path(reference)), settings, own_transform)
    return Setup(read_logs(_sources(reference), columns, screen_px), settings, transform)


def _sources(tables: Tables) -> pl.DataFrame | Sequence[TablePath]:
    return [tables] if isinstance(tables, TablePath) else tables


def _untyped(tables: Tables, table: pl.DataFrame) -> list[str]:
    sources = _sources(tables)
    if isinstance(sources, pl.DataFrame) or ".parquet" in map(suffix_of, find_logs(sources)):
        return []
    return [name for name, kind in table.schema.items() if kind == pl.String and name not in TEXTS]


def _runs_backward(table: pl.DataFrame) -> bool:
    if "time_s" not in table.columns:
        return False
    history = [name for name in ("person", "session", "eye") if name in table.columns]
    return bool(table.select((pl.col("time_s").diff().over(history) < 0).any()).item())
