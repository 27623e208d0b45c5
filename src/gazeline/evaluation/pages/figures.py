"""Draw the reports' charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gazeline.evaluation.labels import INITIAL, LABELS, ONLINE, TABLE_2
from gazeline.evaluation.scores import errors_by_quality_deg

GREY, BEFORE, AFTER = "#a3acb5", "#d9822b", "#1f6fb2"
_WIDTH_IN = 9.0
_MAX_POINTS = 4000
_JITTER_DEG = 0.5
_MAX_NAMED_PEOPLE = 80


def new_figure(height_in: float, rows: int = 1, columns: int = 1) -> tuple[Figure, list[Any]]:
    """Return a figure as wide as a page, and its plots row by row."""
    figure = Figure((_WIDTH_IN, height_in), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for plot in axes:
        plot.spines[["top", "right"]].set_visible(False)
    return figure, axes


def steps_figure(error_deg: Mapping[str, float]) -> Figure:
    """Draw a bar for the mean error at each step."""
    figure, (plot,) = new_figure(2.6)
    colours = [{"initial": BEFORE, "refined": AFTER}.get(step, GREY) for step in error_deg]
    bars = plot.barh([LABELS[step] for step in error_deg], list(error_deg.values()), color=colours)
    plot.bar_label(bars, fmt="%.2f°", padding=3)
    plot.invert_yaxis()
    plot.set_xlabel("Error of one sample (°)")
    return figure


def people_figure(people: pl.DataFrame) -> Figure:
    """Draw each person's error before and after refinement, from `scores.per_person`."""
    people = people.sort("initial", "person")
    figure, (plot,) = new_figure(3.6)
    places = np.arange(len(people))
    plot.vlines(places, people["initial"], people["refined"], color=GREY)
    plot.plot(places, people["initial"], "o", color=BEFORE, label="initial")
    plot.plot(places, people["refined"], "o", color=AFTER, label="refined")
    if len(people) <= _MAX_NAMED_PEOPLE:
        names = people["person"].str.slice(0, 24)
        plot.set_xticks(places, names, rotation=90, fontsize=8, parse_math=False)
    plot.set(xlabel="Person", ylabel="Error of one sample (°)", ylim=(0, None))
    plot.legend(frameon=False)
    return figure


def scatter_figure(predictions: pl.DataFrame) -> Figure:
    """Draw predicted against true pitch and yaw, before and after refinement."""
    shown = predictions.sample(min(len(predictions), _MAX_POINTS), seed=0)
    # Targets often lie on a grid, where the points would hide one another.
    jitter_deg = np.random.default_rng(0).uniform(-_JITTER_DEG, _JITTER_DEG, len(shown))
    figure, axes = new_figure(6.4, 2, 2)
    for (before, after), angle in zip((axes[:2], axes[2:]), ("pitch", "yaw"), strict=True):
        after.sharey(before)
        for plot, prefix, colour in ((before, "", BEFORE), (after, "refined_", AFTER)):
            true_deg = shown[f"true_{angle}_deg"].to_numpy() + jitter_deg
            predicted_deg = shown[f"{prefix}{angle}_deg"]
            plot.plot(true_deg, predicted_deg, ".", color=colour, markersize=3, alpha=0.25)
            plot.axline((0, 0), slope=1, color="black", linewidth=0.7)
            step = "Refined" if prefix else "Initial"
            plot.set(
                xlabel=f"True {angle} (°, jittered by {_JITTER_DEG})", ylabel=f"{step} {angle} (°)"
            )
    return figure


def curves_figure(curves: pl.DataFrame) -> Figure:
    """Draw each training's gaze loss and validation error, epoch by epoch."""
    figure, axes = new_figure(3.0, 1, 2)
    for curve in curves.partition_by("training"):
        name = curve["training"][0]
        for plot, column in zip(axes, ("gaze_loss", "validation_error_deg"), strict=True):
            plot.plot(curve["epoch"], curve[column], ".-", label=name)
    for plot, label in zip(axes, ("Gaze loss", "Validation error (°)"), strict=True):
        plot.set(xlabel="Epoch", ylabel=label)
        plot.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(handles=axes[0].lines, loc="outside right center", frameon=False)
    return figure


def ablation_figure(comparison: Mapping[str, Any], dataset: str) -> Figure:
    """Draw HybridGazeNet's Figure 4, and beside it the far more precise paired differences."""
    models = comparison["models"]
    figure, (errors, differences) = new_figure(1.6 + 0.4 * len(models), 1, 2)
    for plot, mean, interval in (
        (errors, "error_deg", "interval_95"),
        (differences, "difference_deg", "difference_interval_95"),
    ):
        for place, scores in enumerate(models.values()):
            if scores[interval]:  # one person gives none
                label = "95% interval over people"
                plot.hlines(place, *scores[interval], color=GREY, linewidth=3, label=label)
            plot.plot(scores[mean], place, "o", color=AFTER, label="Mean")
        plot.set(ylim=(len(models) - 0.5, -0.5), yticks=[])
    for place, scores in enumerate(models.values()):
        if len(scores["seeds"]) > 1:
            places = [place] * len(scores["seeds"])
            errors.plot(scores["seed_errors_deg"], places, "|", color=BEFORE, ms=12, label="A seed")

    labels = [scores["label"].replace(", ", ",\n") for scores in models.values()]
    errors.set_yticks(range(len(models)), labels, parse_math=False)
    errors.set_xlabel("Error of one sample (°)")
    against = models[comparison["against"]]["label"]
    differences.set_xlabel(f"Difference from {against} (°)", parse_math=False)
    differences.axvline(0, color="black", linewidth=0.7)
    figure.suptitle(dataset, parse_math=False)
    handles, names = errors.get_legend_handles_labels()
    once = dict(zip(names, handles, strict=True))
    figure.legend(once.values(), once.keys(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def uncertainty_figure(predictions: pl.DataFrame) -> Figure:
    """Draw HybridGazeNet's Figure 5, and what dropping the eyes of lowest quality gains."""
    figure, (histogram, gain) = new_figure(3.0, 1, 2)
    histogram.hist(predictions["quality"], 40, color=AFTER)
    histogram.set(xlabel="Quality", ylabel="Eyes")
    errors_deg = errors_by_quality_deg(predictions)
    kept = np.arange(1, len(errors_deg) + 1)
    shown = kept >= 0.1 * len(kept)
    dropped_percent = 100 * (1 - kept / len(kept))
    mean_error_deg = errors_deg.cumsum() / kept
    gain.plot(dropped_percent[shown], mean_error_deg[shown], color=AFTER)
    gain.set(
        xlabel="Least certain eyes dropped (%)", ylabel="Error of the rest (°)", ylim=(0, None)
    )
    return figure


def history_figure(lengths: pl.DataFrame, unit: str) -> Figure:
    """Draw the online errors against the history's length, from `scores.error_by_history`."""
    figure, (plot,) = new_figure(3.0)
    for step, colour in zip(INITIAL | ONLINE, (BEFORE, GREY, AFTER), strict=True):
        plot.semilogx(lengths["history"], lengths[step], "o-", color=colour, label=TABLE_2[step])
    plot.set(xlabel="Earlier samples of the same eye", ylabel=f"Error ({unit.strip()})")
    plot.set_ylim(0)
    plot.xaxis.set_major_formatter("{x:,.0f}")
    plot.legend(frameon=False)
    return figure
