"""Write the report of a refinement: each person, the paper's Table 2, and error against history."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gazeline.evaluation.labels import BEFORE_AND_AFTER, ONLINE, PREFIXES, TABLE_2
from gazeline.evaluation.pages.figures import AFTER, BEFORE, history_figure, new_figure
from gazeline.evaluation.pages.rendering import write_page
from gazeline.evaluation.scores import (
    error_by_history,
    mean_over_people,
    per_person,
    row_errors,
)
from gazeline.progress import track
from gazeline.refinement.refine import Refinement, load_transform
from gazeline.refinement.refiner import Method
from gazeline.refinement.side_by_side import with_method, with_self_calibration
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.tables.columns import ANGLES, Quantities, named, quantities_in

_MAX_PICTURES = 300
_MAX_POINTS = 1500  # in one picture


def write_refinement_report(result: Refinement, path: Path | str) -> None:
    """Write what `refine` returned as one self-contained page, with scores if there is truth."""
    check_outside_stage_outputs(path)
    quantities = result.job.quantities
    unit = "°" if quantities == ANGLES else " px"
    people, scores = result.people, None
    if quantities in quantities_in(result.table.columns, "true_"):
        errors = row_errors(result.table, BEFORE_AND_AFTER, quantities)
        if not errors.is_empty():
            people = people.join(per_person(errors), "person", "left", maintain_order="left")
            scores = _score_all_steps(result, unit)
    write_page(
        "refinement.html",
        Path(path),
        label="refinement",
        remarks=result.remarks,
        people=people.rows(named=True),
        shifts=named("shift_", quantities),
        gains=[name for name in result.people.columns if name.startswith("gain_")],
        unit=unit,
        labels=TABLE_2,
        scores=scores,
        pictures=_pictures(result),
        unpictured=max(len(people) - _MAX_PICTURES, 0),
    )


def _score_all_steps(result: Refinement, unit: str) -> dict[str, Any]:
    """Refine the log again by every method, with default settings and the same reference."""
    job, paper = result.job, Method(name="paper")
    table = with_self_calibration(job.table, job, paper.validity_sigmas)
    table = with_method(table, job, paper, load_transform(result.weights))
    table = with_method(table, job, Method(), None)
    prefixes = PREFIXES | ONLINE
    steps = {step: prefixes[step] for step in TABLE_2}
    return {
        "errors": mean_over_people(row_errors(table, steps, job.quantities)),
        "history": history_figure(error_by_history(table, job.quantities), unit),
    }


def _pictures(result: Refinement) -> Iterator[tuple[str, Figure]]:
    log = result.job.log
    for person in track(log.people[:_MAX_PICTURES], "drawing people"):
        yield person, _person_figure(result.table[log.rows_of(person)], log.quantities)


def _person_figure(rows: pl.DataFrame, quantities: Quantities) -> Figure:
    """Plot one person's gaze before and after, as it would lie on the image or the screen."""
    rows = rows.drop_nulls(quantities)
    rows = rows.sample(min(len(rows), _MAX_POINTS), seed=0)
    has_truth = quantities in quantities_in(rows.columns, "true_")
    across, down = ("yaw_deg", "pitch_deg") if quantities == ANGLES else quantities

    def draw(plot: Any, prefix: str, colour: str, alpha: float) -> None:
        points = rows.select(prefix + across, prefix + down).drop_nulls().to_numpy()
        if len(points) > 0:
            plot.plot(*points.T, ".", color=colour, markersize=2.5, alpha=alpha)
            plot.plot(*np.mean(points, 0), "+", color=colour, markersize=22, zorder=3, mew=2)

    figure, (before, after) = new_figure(2.9, 1, 2)
    after.sharex(before)
    after.sharey(before)
    for plot, title, prefix, colour in (
        (before, "Before", "", BEFORE),
        (after, "After", "refined_", AFTER),
    ):
        draw(plot, prefix, colour, alpha=0.4)
        if has_truth:
            draw(plot, "true_", "black", alpha=0.2)
        plot.set(title=title, xlabel=across, ylabel=down)
    if quantities == ANGLES:
        before.invert_xaxis()  # positive yaw is to the image's left
    else:
        before.invert_yaxis()
    return figure
