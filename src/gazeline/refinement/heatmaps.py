"""The maps that the person transform reads. Points are (x, y), from -1 to 1 across the map."""

import math

import cv2
import numpy as np

from gazeline.geometry.angles import Floats

MAP_HEIGHT_PX, MAP_WIDTH_PX = 72, 128
MAX_POINTS = 1000  # more lines would cover the map, and leave no shape to read

_CANVAS_PX = np.array([2 * MAP_WIDTH_PX, 2 * MAP_HEIGHT_PX])
_POINT_SIGMA_PX = 5.2


def history_map(points: Floats) -> Floats:
    """Algorithm 1: the blurred path through (N, 2) points, from 0 to 1."""
    points = points[:: math.ceil(len(points) / MAX_POINTS)]
    canvas = np.zeros(_CANVAS_PX[::-1], np.uint8)
    path_px = ((np.clip(points, -50, 50) + 1) / 2 * _CANVAS_PX).astype(np.int32)
    cv2.polylines(canvas, [path_px], isClosed=False, color=255, thickness=2)
    reduced = cv2.resize(cv2.GaussianBlur(canvas, (15, 15), 3), (MAP_WIDTH_PX, MAP_HEIGHT_PX))
    return np.asarray(reduced, np.float32) / max(int(reduced.max()), 1)


def point_map(point: Floats) -> Floats:
    """A Gaussian at one point, with a peak of 1."""
    across, down = map(_gaussian, point, (MAP_WIDTH_PX, MAP_HEIGHT_PX))
    return np.outer(down, across).astype(np.float32)


def _gaussian(centre: float, size_px: int) -> Floats:
    distance_px = np.arange(size_px) + 0.5 - (centre + 1) / 2 * size_px
    # The cap keeps far tails away from subnormal numbers, which are very slow.
    return np.asarray(np.exp(-np.minimum(distance_px**2 / (2 * _POINT_SIGMA_PX**2), 20)))
