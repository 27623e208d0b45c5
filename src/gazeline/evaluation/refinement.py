"""The report of a refinement: the paper's Table 2, error against history, and each person."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gazeline.evaluation.pages.figures import AFTER, BEFORE, GREY, new_figure
from gazeline.evaluation.pages.report import write_page
from gazeline.evaluation.scores import mean_over_people, per_person, row_errors, scored_rows
from gazeline.evaluation.steps import INITIAL, ONLINE, PREFIXES, TABLE_2
from gazeline.progress import track
from gazeline.refinement.refine import Refinement
from gazeline.refinement.refiner import Method
from gazeline.refinement.steps import with_method, with_self_calibration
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


def error_by_history(table: pl.DataFrame, quantities: Quantities) -> pl.DataFrame:
    """The online methods' mean errors by how many samples of that eye came before, in doublings."""
    history = [name for name in ("person", "eye") if name in table.columns]
    before = pl.int_range(pl.len()).over(history)
    table = scored_rows(table.with_columns(history=2 ** before.clip(1).log(2).floor().cast(int)))
    rows = []
    for (length,), part in table.partition_by("history", as_dict=True).items():
        if len(errors := row_errors(part, INITIAL | ONLINE, quantities)):
            rows.append({"history": length, **mean_over_people(errors)})
    return pl.DataFrame(rows).sort("history")


def history_figure(lengths: pl.DataFrame, unit: str) -> Figure:
    figure, (plot,) = new_figure(3.0)
    for step, colour in zip(INITIAL | ONLINE, (BEFORE, GREY, AFTER), strict=True):
        plot.semilogx(lengths["history"], lengths[step], "o-", color=colour, label=TABLE_2[step])
    plot.set(xlabel="Earlier samples of the same eye", ylabel=f"Error ({unit.strip()})")
    plot.set_ylim(0)
    plot.xaxis.set_major_formatter("{x:,.0f}")
    plot.legend(frameon=False)
    return figure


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
