"""The eyeball model under an orthographic camera, and its ten landmarks."""

import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import Floats, rotation

# These are the landmarks' indices.
IRIS_CENTRE = 0
IRIS_EDGE = slice(1, 9)  # clockwise from image left
EYEBALL_CENTRE = 9
LANDMARK_COUNT = 10
MIRRORED_LANDMARKS = [0, 5, 4, 3, 2, 1, 8, 7, 6, 9]  # which landmark a mirror puts at each index

# Throughout gazeline, the eyeball's radius is the distance from its centre to the iris plane.
MEAN_RADIUS_MM = 10.9


def landmarks_px(
    gaze_deg: ArrayLike, centre_px: ArrayLike, radius_px: float, iris_radius_px: float
) -> Floats:
    """Return the (10, 2) landmarks, as (x, y), of an eyeball that looks along `gaze_deg`.

    For the iris centre this is Eq. 1 of the HybridGazeNet paper, whose angles are minus ours.
    `models.reconstruction` has its inverse.
    """
    around = np.arange(8) * np.pi / 4
    points = np.zeros((LANDMARK_COUNT, 3))
    points[:EYEBALL_CENTRE, 2] = -radius_px
    points[IRIS_EDGE, :2] = -iris_radius_px * np.stack([np.cos(around), np.sin(around)], -1)
    return np.asarray((points @ rotation(gaze_deg).T)[:, :2] + np.asarray(centre_px))
