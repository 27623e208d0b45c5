"""The maps that the person transform reads. Points are (x, y), from -1 to 1 across the screen."""

import cv2
import numpy as np
from numpy.typing import NDArray

from gazeline.geometry.angles import Floats

MAP_HEIGHT_PX, MAP_WIDTH_PX = 72, 128
# The screen fills this much of the map, so that a history that is too wide can be seen to be.
SCREEN_SHARE = 0.7

Canvas = NDArray[np.uint8]

_HALF_CANVAS_PX = np.array([MAP_WIDTH_PX, MAP_HEIGHT_PX], float)
_FAR = 50  # OpenCV's coordinates would overflow
_POINT_SIGMA_PX = 5.2


def history_map(points: Floats) -> Floats:
    """Algorithm 1: the blurred path through (N, 2) points, from 0 to 1."""
    canvas = new_canvas()
    draw_path(canvas, points)
    return blurred(canvas)


def new_canvas() -> Canvas:
    return np.zeros((2 * MAP_HEIGHT_PX, 2 * MAP_WIDTH_PX), np.uint8)


def draw_path(canvas: Canvas, points: Floats) -> None:
    near = np.maximum(np.minimum(points, _FAR), -_FAR)
    path_px = ((SCREEN_SHARE * near + 1) * _HALF_CANVAS_PX).astype(np.int32, order="C")
    cv2.polylines(canvas, [path_px], isClosed=False, color=1, thickness=2)


def blurred(canvas: Canvas) -> Floats:
    smooth = cv2.GaussianBlur(canvas.astype(np.float32), (15, 15), 3)
    reduced = np.asarray(cv2.resize(smooth, (MAP_WIDTH_PX, MAP_HEIGHT_PX)), np.float32)
    return np.asarray((reduced - reduced.min()) / (np.ptp(reduced) + np.float32(1e-8)))


def point_map(point: Floats) -> Floats:
    """A Gaussian at one point, with a peak of 1."""
    across, down = map(_gaussian, SCREEN_SHARE * point, (MAP_WIDTH_PX, MAP_HEIGHT_PX))
    return np.outer(down, across).astype(np.float32)


def _gaussian(centre: float, size_px: int) -> Floats:
    distance_px = np.arange(size_px) + 0.5 - (centre + 1) / 2 * size_px
    # The cap keeps far tails away from subnormal numbers, which are very slow.
    return np.asarray(np.exp(-np.minimum(distance_px**2 / (2 * _POINT_SIGMA_PX**2), 20)))
