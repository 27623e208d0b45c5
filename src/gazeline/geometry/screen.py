"""Convert a gaze direction to a point on a screen, and back.

For one position of the eye, both ways are a homography. So a sample's whole screen geometry is one
3×3 *projection*, from a gaze vector to pixels counted from the screen's top left.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats, to_angles, to_vector

_MIN_SIDE_MM, _MAX_SIDE_MM = 30, 20_000  # a size outside these was given in another unit
_MIN_COSINE = 0.05  # a flatter ray lands metres away, where its point means nothing


@dataclass(frozen=True)
class Screen:
    """A flat screen, and where it stands in the camera's frame."""

    size_px: Floats  # width and height
    size_mm: Floats
    rotation: Floats  # (3, 3), from the screen's frame, with x right and y down, to the camera's
    corner_mm: Floats  # its top left, in the camera's frame

    def __post_init__(self) -> None:
        if not all(_MIN_SIDE_MM <= side <= _MAX_SIDE_MM for side in self.size_mm):
            size = "×".join(f"{side:g}" for side in self.size_mm)
            raise GazelineError(f"No screen is {size} mm. Give its size in millimetres.")

    def to_camera_mm(self, points_px: ArrayLike) -> Floats:
        """Convert (..., 2) pixels of the screen to (..., 3) points in the camera's frame."""
        flat_mm = np.asarray(points_px) * self.size_mm / self.size_px
        return np.asarray(flat_mm @ self.rotation[:, :2].T + self.corner_mm)

    def is_seen_from(self, point_mm: Floats) -> bool:
        """Return whether a point in the camera's frame is in front of the screen."""
        return bool((point_mm - self.corner_mm) @ self.rotation[:, 2] < 0)

    def projection(self, origin_mm: Floats) -> Floats:
        """Return the (..., 3, 3) projections of rays from (..., 3) points in the camera's frame."""
        x, y, z = np.moveaxis((origin_mm - self.corner_mm) @ self.rotation, -1, 0)
        zero, one = np.zeros_like(z), np.ones_like(z)
        entries = np.stack([-z, zero, x, zero, -z, y, zero, zero, one], -1)
        # With this sign, a ray that meets the plane has a positive third coordinate.
        to_plane_mm = (-np.sign(z)[..., None] * entries).reshape(*np.shape(z), 3, 3)
        to_pixels = np.diag([*self.size_px / self.size_mm, 1])
        return np.asarray(to_pixels @ to_plane_mm @ self.rotation.T)


def point_px(projection: Floats, gaze_deg: ArrayLike) -> Floats:
    """Convert (..., 2) directions to (..., 2) points of gaze, or NaN if a ray misses the plane."""
    homogeneous = (projection @ to_vector(gaze_deg)[..., None])[..., 0]
    cosine = homogeneous[..., 2:]
    return np.asarray(homogeneous[..., :2] / np.where(cosine > _MIN_COSINE, cosine, np.nan))


def point_sigma_px(projection: Floats, gaze_deg: Floats, sigma_deg: Floats) -> Floats:
    """Propagate one direction's independent sigmas of pitch and yaw to those of its x and y."""
    step_deg = 1e-3  # of a numerical derivative
    stepped_px = point_px(projection, gaze_deg + step_deg * np.eye(2))
    moved_px = stepped_px - point_px(projection, gaze_deg)
    return np.asarray(np.linalg.norm(moved_px * sigma_deg[:, None] / step_deg, axis=0))


def direction_deg(projection: Floats, points_px: ArrayLike) -> Floats:
    """Convert (..., 2) points of gaze to (..., 2) directions. This inverts `point_px`."""
    x, y = np.moveaxis(np.asarray(points_px, float)[..., None], -2, 0)
    across, down, depth = np.moveaxis(projection, -2, 0)
    # The rays with this x form one plane, and those with this y another. The ray lies in both.
    vector = np.cross(across - x * depth, down - y * depth)
    return to_angles(vector * np.sign((vector * depth).sum(-1, keepdims=True)))
