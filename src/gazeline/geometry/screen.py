"""From a direction to a point on a screen, and back.

For one eye's position both ways are a homography, so a sample's whole screen geometry is one 3×3
*projection*, from a gaze vector to pixels from the top left.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats, to_angles, to_vector

_SIZES_MM = (30, 20_000)
_MIN_COSINE = 0.05  # a flatter ray lands metres away, and means nothing


@dataclass(frozen=True)
class Screen:
    size_px: Floats  # width and height
    size_mm: Floats
    rotation: Floats  # (3, 3), from the screen's frame, with x right and y down, to the camera's
    corner_mm: Floats  # its top left, in the camera's frame

    def __post_init__(self) -> None:
        if not ((self.size_mm >= _SIZES_MM[0]) & (self.size_mm <= _SIZES_MM[1])).all():
            size = "×".join(f"{side:g}" for side in self.size_mm)
            raise GazelineError(f"No screen is {size} mm. Give its size in millimetres.")

    def to_camera_mm(self, points_px: ArrayLike) -> Floats:
        """(..., 2) pixels to (..., 3) points in the camera's frame."""
        flat_mm = np.asarray(points_px) * self.size_mm / self.size_px
        return np.asarray(flat_mm @ self.rotation[:, :2].T + self.corner_mm)

    def is_seen_from(self, point_mm: Floats) -> bool:
        return bool((point_mm - self.corner_mm) @ self.rotation[:, 2] < 0)

    def projection(self, origin_mm: Floats) -> Floats:
        """(..., 3, 3) for rays in the camera's frame from the (..., 3) points `origin_mm`."""
        x, y, z = np.moveaxis((origin_mm - self.corner_mm) @ self.rotation, -1, 0)
        matrix = np.stack([-z, 0 * z, x, 0 * z, -z, y, 0 * z, 0 * z, 1 + 0 * z], -1)
        # With this sign, a ray that meets the plane has a positive third coordinate.
        matrix = (-np.sign(z)[..., None] * matrix).reshape(*np.shape(z), 3, 3)
        return np.asarray(np.diag([*self.size_px / self.size_mm, 1]) @ matrix @ self.rotation.T)


def point_px(projection: Floats, gaze_deg: ArrayLike) -> Floats:
    """(..., 2) points of gaze. NaN where a ray misses the screen's plane."""
    point = (projection @ to_vector(gaze_deg)[..., None])[..., 0]
    return np.asarray(
        point[..., :2] / np.where(point[..., 2:] > _MIN_COSINE, point[..., 2:], np.nan)
    )


def point_sigma_px(projection: Floats, gaze_deg: Floats, sigma_deg: Floats) -> Floats:
    """The deviations of x and y, from those of one direction's independent pitch and yaw."""
    step_deg = 1e-3
    moved_px = point_px(projection, gaze_deg + step_deg * np.eye(2)) - point_px(
        projection, gaze_deg
    )
    return np.asarray(np.linalg.norm(moved_px * sigma_deg[:, None] / step_deg, axis=0))


def direction_deg(projection: Floats, points_px: ArrayLike) -> Floats:
    """The inverse of `point_px`."""
    x, y = np.moveaxis(np.asarray(points_px, float)[..., None], -2, 0)
    across, down, depth = np.moveaxis(projection, -2, 0)
    vector = np.cross(across - x * depth, down - y * depth)  # the ray lies in both planes
    return to_angles(vector * np.sign((vector * depth).sum(-1, keepdims=True)))
