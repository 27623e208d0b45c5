"""A sheet of eyes, with the landmarks and the gaze that a network finds in them."""

import math

import numpy as np
from matplotlib.figure import Figure

from gazeline.evaluation.figures import new_figure
from gazeline.geometry.angles import to_vector
from gazeline.geometry.eyeball import EYEBALL_CENTRE, IRIS_CENTRE
from gazeline.geometry.patch import CENTRE_PX, HEIGHT_PX, WIDTH_PX
from gazeline.models.estimate import estimate
from gazeline.models.network import GazeNetwork
from gazeline.storage.store import Rows, Store

_COLUMNS, _MAX_EYES = 6, 24
_MAX_RANKED = 1000
_ARROW_PX = 90


def eyes_figure(network: GazeNetwork, store: Store, rows: Rows) -> Figure:
    """A random few of `rows`, so that the sheet does not flatter the network."""
    return _sheet(network, store, np.sort(_some(rows, _MAX_EYES)))


def quality_figure(network: GazeNetwork, store: Store, rows: Rows) -> Figure:
    """Eyes at even quantiles of quality, from the best to the worst: the paper's Figure 7."""
    rows = _some(rows, _MAX_RANKED)
    ranked = rows[np.argsort(-estimate(network, store, rows).quality, kind="stable")]
    picks = np.linspace(0, len(rows) - 1, min(len(rows), _MAX_EYES)).round().astype(int)
    return _sheet(network, store, ranked[picks])


def _some(rows: Rows, most: int) -> Rows:
    return np.random.default_rng(0).permutation(rows)[:most]


def _sheet(network: GazeNetwork, store: Store, rows: Rows) -> Figure:
    estimates = estimate(network, store, rows)
    lines = math.ceil(len(rows) / _COLUMNS)
    figure, axes = new_figure(1.2 * lines, lines, _COLUMNS)
    for plot in axes:
        plot.set_axis_off()
    for plot, row, points_px, gaze_deg, quality in zip(
        axes, rows, estimates.landmarks_px, estimates.gaze_deg, estimates.quality, strict=False
    ):
        plot.imshow(store.patches[row], cmap="gray", vmin=0, vmax=255, interpolation="bilinear")
        plot.plot(*points_px[:EYEBALL_CENTRE].T, ".", color="#3ddc5a", markersize=3)
        plot.plot(*points_px[EYEBALL_CENTRE], "+", color="#ffd92f", markersize=6)
        from_px = CENTRE_PX if np.isnan(points_px).any() else points_px[IRIS_CENTRE]
        for angles_deg, colour in ((store.gaze_deg[row], "#35a7ff"), (gaze_deg, "#ff3b3b")):
            arrow_px = _ARROW_PX * to_vector(angles_deg)[:2]
            plot.arrow(*from_px, *arrow_px, color=colour, width=0.3, head_width=2.5)
        plot.set(xlim=(-0.5, WIDTH_PX - 0.5), ylim=(HEIGHT_PX - 0.5, -0.5))
        plot.set_title(f"quality {quality:.2f}", fontsize=8, pad=2)
    return figure
