"""The Person-specific Transform (PT) undoes the distortion that Self-Calibration leaves.

It draws a history as a path on a map. The network in `transform_network.py` reads an affine from
that map, and the affine moves the history's points. Points here are screen points: (x, y), from -1
to 1 across the field of view.
"""

import math
from typing import Annotated, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainSerializer, PlainValidator

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import FieldOfView
from gazeline.refinement.gaze_log import Flags, Samples, group_rows
from gazeline.refinement.state import Array, Saved
from gazeline.storage.samples.rows import Rows

# The screen fills this much of a map, so that a history that is too wide can be seen to be.
SCREEN_SHARE = 0.7

# These follow the code that was released with the paper.
MAP_HEIGHT_PX, MAP_WIDTH_PX = 72, 128
_CANVAS_SHAPE = (2 * MAP_HEIGHT_PX, 2 * MAP_WIDTH_PX)  # a path is drawn at twice the map's size
_POINT_SIGMA_PX = 5.2
_MIN_OFFLINE_POINTS = 2
_MIN_ONLINE_POINTS = 2000  # the network mistakes a shorter history for a shrunken one
_REFRESH_GROWTH = 1.01

_HALF_CANVAS_PX = np.array([MAP_WIDTH_PX, MAP_HEIGHT_PX], float)
_MAX_COORDINATE = 50  # points are clipped to this, or OpenCV's integers could overflow

type Canvas = NDArray[np.uint8]


class AffineEstimator(Protocol):
    """This is all that is needed of the network, so that VM and SC can run without torch."""

    def inverse_affine(self, history_map: Floats) -> Floats:
        """Return the (3, 2) affine that undoes the distortion which a history's map shows."""


def history_map(points: Floats) -> Floats:
    """Draw Algorithm 1's map: the blurred path through (N, 2) points, with values from 0 to 1."""
    canvas = _new_canvas()
    _draw_path(canvas, points)
    return _to_map(canvas)


def point_map(point: Floats) -> Floats:
    """Draw a Gaussian at one point, with a peak of 1."""
    x, y = SCREEN_SHARE * point
    return np.outer(_gaussian(y, MAP_HEIGHT_PX), _gaussian(x, MAP_WIDTH_PX)).astype(np.float32)


def apply_affine(points: Floats, affine: Floats) -> Floats:
    """Move (N, 2) points by a (3, 2) affine, whose last row is the translation."""
    return np.asarray(points @ affine[:2] + affine[2])


def undistort(points: Floats, history: Floats, network: AffineEstimator) -> Floats:
    """Move (N, 2) points by the affine that the network reads from the (M, 2) path `history`."""
    return apply_affine(points, network.inverse_affine(history_map(history)))


def transform_offline(
    points: Floats, samples: Samples, counted: Flags, field: FieldOfView, network: AffineEstimator
) -> Floats:
    """Undistort each eye's (N, 2) points by its `counted` rows. Both are in the field's unit."""
    points = points.copy()
    for rows in group_rows(samples.eye):
        history_rows = rows[counted[rows]]
        if len(history_rows) >= _MIN_OFFLINE_POINTS:
            history = field.to_screen(ordered_path(points, samples, history_rows))
            on_screen = undistort(field.to_screen(points[rows]), history, network)
            points[rows] = field.from_screen(on_screen)
    return points


def ordered_path(points: Floats, samples: Samples, rows: Rows) -> Floats:
    """Return the points of `rows` in time order or, with no times, shuffled as in Algorithm 1."""
    points, time_s = points[rows], samples.time_s[rows]
    if np.isfinite(time_s).all():
        return points[np.lexsort((time_s, samples.session[rows]))]
    # Sorting first makes the path independent of the given order, which can reveal the truth.
    return np.random.default_rng(0).permutation(points[np.lexsort(points.T)])


def _new_canvas() -> Canvas:
    return np.zeros(_CANVAS_SHAPE, np.uint8)


def _canvas_to_hex(canvas: Canvas) -> str:
    return np.packbits(canvas).tobytes().hex()


def _canvas_from_hex(text: str) -> Canvas:
    return np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8)).reshape(_CANVAS_SHAPE)


_SavedCanvas = Annotated[Canvas, PlainValidator(_canvas_from_hex), PlainSerializer(_canvas_to_hex)]


class OnlineTransform(Saved):
    """Transform one eye's points in constant time: each adds a line to a canvas that is kept.

    Nothing moves until the history is long enough. From then on, the network reads the canvas
    again whenever the history has grown by 1%.
    """

    canvas: _SavedCanvas = Field(default_factory=_new_canvas)
    last: Array = np.zeros((0, 2))  # the point from which the next line starts
    affine: Array = np.eye(3, 2)
    count: int = 0  # of the points on the canvas
    refresh_at: int = _MIN_ONLINE_POINTS

    def push(self, points: Floats, counted: Flags, network: AffineEstimator) -> Floats:
        """Move each of (N, 2) points by the affine of the `counted` points before it."""
        undrawn_rows = counted.nonzero()[0]
        parts = []
        start = 0
        while self.count + len(undrawn_rows) >= self.refresh_at:
            rows, undrawn_rows = np.split(undrawn_rows, [self.refresh_at - self.count])
            end = rows[-1] + 1
            parts.append(apply_affine(points[start:end], self.affine))
            self._draw(points[rows])
            self.affine = network.inverse_affine(_to_map(self.canvas))
            self.refresh_at = math.ceil(_REFRESH_GROWTH * self.count)
            start = end
        self._draw(points[undrawn_rows])
        parts.append(apply_affine(points[start:], self.affine))
        return np.concatenate(parts)

    def _draw(self, points: Floats) -> None:
        if len(points) > 0:
            _draw_path(self.canvas, np.concatenate([self.last, points]))
            self.last = points[-1:].copy()
            self.count += len(points)


def _draw_path(canvas: Canvas, points: Floats) -> None:
    points = np.maximum(np.minimum(points, _MAX_COORDINATE), -_MAX_COORDINATE)
    path_px = ((SCREEN_SHARE * points + 1) * _HALF_CANVAS_PX).astype(np.int32, order="C")
    cv2.polylines(canvas, [path_px], isClosed=False, color=1, thickness=2)


def _to_map(canvas: Canvas) -> Floats:
    """Blur a canvas, halve its size, and scale its values to run from 0 to 1."""
    blurred = cv2.GaussianBlur(canvas.astype(np.float32), (15, 15), 3)
    small = np.asarray(cv2.resize(blurred, (MAP_WIDTH_PX, MAP_HEIGHT_PX)), np.float32)
    return np.asarray((small - small.min()) / (np.ptp(small) + np.float32(1e-8)))


def _gaussian(centre: float, size_px: int) -> Floats:
    distance_px = np.arange(size_px) + 0.5 - (centre + 1) / 2 * size_px
    # The cap keeps far tails away from subnormal numbers, which are very slow.
    return np.asarray(np.exp(-np.minimum(distance_px**2 / (2 * _POINT_SIGMA_PX**2), 20)))
