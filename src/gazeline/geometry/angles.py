"""Directions as (pitch, yaw) in degrees: pitch is positive up, yaw toward image left.

The camera frame has x to image right, y down and z away from the camera.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.floating[Any]]
# Whether gaze labels were stretched by the zoom of camera normalisation. See `normalisation`.
type Convention = Literal["unscaled", "scaled"]


def to_vector(angles_deg: ArrayLike) -> Floats:
    """Convert (..., 2) angles to (..., 3) unit vectors.

    >>> (to_vector([0, 0]) + 0).tolist()  # into the camera
    [0.0, 0.0, -1.0]
    """
    pitch, yaw = _components(np.radians(angles_deg))
    return -np.stack([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)], -1)


def to_angles(vector: ArrayLike) -> Floats:
    """Convert (..., 3) vectors of any length to (..., 2) angles."""
    x, y, z = _components(np.asarray(vector, float))
    pitch, yaw = np.arctan2(-y, np.hypot(x, z)), np.arctan2(-x, -z)
    return np.stack([np.degrees(pitch), np.degrees(yaw)], -1)


def angular_error_deg(first_deg: ArrayLike, second_deg: ArrayLike) -> Floats:
    """Return the (...) angles between two sets of (..., 2) directions."""
    return angle_between_deg(to_vector(first_deg), to_vector(second_deg))


def angle_between_deg(first: Floats, second: Floats) -> Floats:
    """Return the (...) angles between two sets of (..., 3) vectors of any length."""
    sine = np.linalg.norm(cross(first, second), axis=-1)
    cosine = (first * second).sum(-1)
    # Unlike arccos, arctan2 stays exact near 0° and 180°.
    return np.asarray(np.degrees(np.arctan2(sine, cosine)))


def roll(angles_deg: ArrayLike, roll_deg: ArrayLike) -> Floats:
    """Return (..., 2) directions after their image is turned clockwise by (...) `roll_deg`."""
    x, y, z = _components(to_vector(angles_deg))
    cos, sin = np.cos(np.radians(roll_deg)), np.sin(np.radians(roll_deg))
    return to_angles(np.stack([cos * x - sin * y, sin * x + cos * y, z], -1))


def rotation(angles_deg: ArrayLike) -> Floats:
    """Return the (..., 3, 3) rotations, without roll, from the direction (0, 0) to these angles."""
    z = -to_vector(angles_deg)
    x = cross(np.array([0.0, 1.0, 0.0]), z)
    x /= np.linalg.norm(x, axis=-1, keepdims=True)
    return np.stack([x, cross(z, x), z], axis=-1)


def cross(first: Floats, second: Floats) -> Floats:
    """Return the cross products of (..., 3) vectors, for a few in a third of `np.cross`'s time.

    >>> cross(np.array([1, 2, 3]), np.array([[4, 5, 7]])).tolist()
    [[-1, 5, -3]]
    """
    (ax, ay, az), (bx, by, bz) = _components(first), _components(second)
    return np.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -1)


def wrap_deg(angle_deg: Floats, near_deg: ArrayLike = 0) -> Floats:
    """Wrap angles to within half a turn of `near_deg`. Those already there keep every digit.

    >>> wrap_deg(np.array([190.0, -0.1, 180.0])).tolist()
    [-170.0, -0.1, 180.0]
    """
    return np.asarray(angle_deg - 360 * np.round((angle_deg - np.asarray(near_deg)) / 360))


def _components(vectors: Floats) -> Floats:
    """Put the last axis first. `np.moveaxis` takes longer than all of one vector's arithmetic."""
    return vectors.transpose(-1, *range(vectors.ndim - 1))
