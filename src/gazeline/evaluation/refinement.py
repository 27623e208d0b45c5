"""The report of a refinement: the paper's Table 2, error against history, and each person."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gazeline.evaluation.labels import INITIAL, ONLINE, PREFIXES, TABLE_2
from gazeline.evaluation.pages.figures import AFTER, BEFORE, history_figure, new_figure
from gazeline.evaluation.pages.rendering import write_page
from gazeline.evaluation.scores import (
    error_by_history,
    mean_over_people,
    per_person,
    row_errors,
)
from gazeline.progress import track
from gazeline.refinement.refine import Refinement
from gazeline.refinement.refiner import Method
from gazeline.refinement.side_by_side import with_method, with_self_calibration
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.tables.columns import ANGLES, Quantities, named, quantities_in

_MAX_PICTURES = 300
_MAX_POINTS = 1500


def write_refinement_report(result: Refinement, path: Path | str) -> None:
    """One self-contained page. Scores are on it if the table has truth."""
    check_outside_stage_outputs(path)
    study, quantities = result.study, result.study.quantities
    unit, people, scores = "°" if quantities == ANGLES else " px", result.people, None
    own = INITIAL | {"refined": "refined_"}
    labelled = quantities in quantities_in(study.table.columns, "true_")
    if labelled and len(errors := row_errors(result.table, own, quantities)):
        people = people.join(per_person(errors), "person", "left", maintain_order="left")
        table = with_self_calibration(study.table, study, sigmas=3)
        for method in (Method(name="paper"), Method()):
            table = with_method(table, study, method, result.transform)
        steps = {step: (PREFIXES | ONLINE)[step] for step in TABLE_2}
        scores = {
            "errors": mean_over_people(row_errors(table, steps, quantities)),
            "history": history_figure(error_by_history(table, quantities), unit),
        }
    write_page(
        "refinement.html",
        Path(path),
        label="refinement",
        remarks=result.remarks,
        people=people.rows(named=True),
        shifts=named("shift_", quantities),
        unit=unit,
        labels=TABLE_2,
        scores=scores,
        pictures=_pictures(result),
        unpictured=max(len(people) - _MAX_PICTURES, 0),
    )


def person_figure(rows: pl.DataFrame, quantities: Quantities) -> Figure:
    """One person's gaze before and after, as they would see it drawn on the image or the screen."""
    rows = rows.drop_nulls(quantities)
    rows = rows.sample(min(len(rows), _MAX_POINTS), seed=0)
    order = -1 if quantities == ANGLES else 1
    figure, axes = new_figure(2.9, 1, 2)
    axes[1].sharex(axes[0])
    axes[1].sharey(axes[0])
    for plot, prefix, colour in zip(axes, ("", "refined_"), (BEFORE, AFTER), strict=True):
        labelled = quantities in quantities_in(rows.columns, "true_")
        layers = {prefix: (colour, 0.4)} | ({"true_": ("black", 0.2)} if labelled else {})
        for kind, (shade, alpha) in layers.items():
            points = rows.select(named(kind, quantities)[::order]).drop_nulls().to_numpy()
            if len(points):
                plot.plot(*points.T, ".", color=shade, markersize=2.5, alpha=alpha)
                plot.plot(*np.mean(points, 0), "+", color=shade, markersize=22, zorder=3, mew=2)
        across, down = quantities[::order]
        plot.set(title="After" if prefix else "Before", xlabel=across, ylabel=down)
    (axes[0].invert_xaxis if quantities == ANGLES else axes[0].invert_yaxis)()
    return figure


def _pictures(result: Refinement) -> Iterator[tuple[str, Figure]]:
    log = result.study.log
    for person in track(log.people[:_MAX_PICTURES], "drawing people"):
        yield person, person_figure(result.table[log.rows_of(person)], log.quantities)
