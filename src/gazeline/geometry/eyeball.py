"""The eyeball model under an orthographic camera, and its ten landmarks."""

import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import Floats, rotation

IRIS_CENTRE = 0
IRIS_EDGE = slice(1, 9)  # from image left, clockwise
EYEBALL_CENTRE = 9
LANDMARK_COUNT = 10
MIRRORED_LANDMARKS = [0, 5, 4, 3, 2, 1, 8, 7, 6, 9]

# From the eyeball's centre to the iris plane: "the radius" throughout.
MEAN_RADIUS_MM = 10.9


def landmarks_px(
    gaze_deg: ArrayLike, centre_px: ArrayLike, radius_px: float, iris_radius_px: float
) -> Floats:
    """The (10, 2) landmarks, as (x, y), of one eyeball that looks along `gaze_deg`."""
    around = np.arange(8) * np.pi / 4
    points = np.zeros((LANDMARK_COUNT, 3))
    points[:EYEBALL_CENTRE, 2] = -radius_px
    points[IRIS_EDGE, :2] = -iris_radius_px * np.stack([np.cos(around), np.sin(around)], -1)
    return np.asarray((points @ rotation(gaze_deg).T)[:, :2] + np.asarray(centre_px))
