"""Draw sheets of eyes, with the landmarks and the gaze that a network finds in them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gazeline.evaluation.pages.figures import new_figure
from gazeline.geometry.angles import Floats, to_vector
from gazeline.geometry.eyeball import EYEBALL_CENTRE, IRIS_CENTRE
from gazeline.geometry.patch import Image, Patch
from gazeline.models.network import GazeNetwork
from gazeline.models.prediction import estimate
from gazeline.storage.samples.rows import Rows
from gazeline.storage.samples.store import Store

COLUMNS = 6
TRUE_COLOUR = "#35a7ff"

_PREDICTED_COLOUR = "#ff3b3b"
_MAX_EYES = 24
_MAX_RANKED = 1000


def eyes_figure(network: GazeNetwork, store: Store, rows: Rows) -> Figure:
    """Draw a random few of `rows`, so that the sheet does not flatter the network."""
    return _sheet(network, store, np.sort(_random_rows(rows, _MAX_EYES)))


def quality_figure(network: GazeNetwork, store: Store, rows: Rows) -> Figure:
    """Draw eyes at even quantiles of quality, best first, as in HybridGazeNet's Figure 7."""
    rows = _random_rows(rows, _MAX_RANKED)
    ranked = rows[np.argsort(-estimate(network, store, rows).quality, kind="stable")]
    picks = np.linspace(0, len(rows) - 1, min(len(rows), _MAX_EYES)).round().astype(int)
    return _sheet(network, store, ranked[picks])


def draw_patch(plot: Any, patch: Image) -> None:
    """Show a patch, and keep what is drawn on it later from changing the plot's limits."""
    plot.imshow(patch, cmap="gray", vmin=0, vmax=255, interpolation="bilinear")
    plot.set_autoscale_on(False)


def draw_arrow(
    plot: Any, store: Store, row: int, from_px: Floats, gaze_deg: Floats, colour: str
) -> None:
    """Draw a direction in the dataset's frame, as it appears in that sample's patch."""
    # The patch is shown as it is stored, so a right eye must not be mirrored.
    view = replace(store.view(np.array([row])), is_right=np.zeros(1, bool))
    size_px = store.patch.width_px
    arrow_px = 0.95 * size_px * to_vector(view.gaze_to_model(gaze_deg[None]))[0, :2]
    if np.isfinite(arrow_px).all():
        plot.arrow(*from_px, *arrow_px, color=colour, width=size_px / 250, head_width=size_px / 35)


def new_sheet(patch: Patch, lines: int) -> tuple[Figure, list[Any]]:
    """Return a figure with `lines` lines of `COLUMNS` blank plots, each shaped for a patch."""
    line_height_in = 1.45 * patch.height_px / patch.width_px + 0.25
    figure, axes = new_figure(line_height_in * lines, lines, COLUMNS)
    for plot in axes:
        plot.set_axis_off()
    return figure, axes


def _random_rows(rows: Rows, count: int) -> Rows:
    return np.random.default_rng(0).permutation(rows)[:count]


def _sheet(network: GazeNetwork, store: Store, rows: Rows) -> Figure:
    estimates = estimate(network, store, rows, landmarks=True)
    figure, axes = new_sheet(store.patch, math.ceil(len(rows) / COLUMNS))
    for place, (plot, row, patch) in enumerate(zip(axes, rows, store.patches(rows), strict=False)):
        points_px = estimates.landmarks_px[place]
        draw_patch(plot, patch)
        plot.plot(*points_px[:EYEBALL_CENTRE].T, ".", color="#3ddc5a", markersize=3)
        plot.plot(*points_px[EYEBALL_CENTRE], "+", color="#ffd92f", markersize=6)
        from_px = store.patch.centre_px if np.isnan(points_px).any() else points_px[IRIS_CENTRE]
        draw_arrow(plot, store, row, from_px, store.gaze_deg[row], TRUE_COLOUR)
        draw_arrow(plot, store, row, from_px, estimates.gaze_deg[place], _PREDICTED_COLOUR)
        plot.set_title(f"quality {estimates.quality[place]:.2f}", fontsize=8, pad=2)
    return figure
