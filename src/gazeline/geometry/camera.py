"""A camera, and a head's pose before it."""

from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import Floats

# MPIIGaze's generic face: the right eye's outer and inner corner, the left's inner and outer one,
# and the mouth's right and left corner. Sides are the person's own.
FACE_MM = np.array(
    [
        [-45.097, -0.484, 2.397],
        [-21.313, 0.484, -2.397],
        [21.313, 0.484, -2.397],
        [45.097, -0.484, 2.397],
        [-26.3, 68.595, 0],
        [26.3, 68.595, 0],
    ]
)
# What a patch is centred on; None is the whole face.
_CENTRES_MM = {"right": FACE_MM[:2].mean(0), "left": FACE_MM[2:4].mean(0), None: FACE_MM.mean(0)}


@dataclass(frozen=True)
class Camera:
    matrix: Floats  # (3, 3)
    distortion: Floats = field(default_factory=lambda: np.zeros(5))  # OpenCV's coefficients

    @classmethod
    def guessed(cls, width_px: int, height_px: int) -> Self:
        """A usual webcam or phone, which sees 64° along the image's longer side."""
        focal_px = 0.8 * max(width_px, height_px)
        x_px, y_px = (width_px - 1) / 2, (height_px - 1) / 2
        return cls(np.array([[focal_px, 0, x_px], [0, focal_px, y_px], [0, 0, 1]]))

    def project(self, points_mm: ArrayLike) -> Floats:
        """(N, 3) points in the camera's frame to (N, 2) pixels."""
        points_mm, still = np.asarray(points_mm, float), np.zeros(3)
        points_px = cv2.projectPoints(points_mm, still, still, self.matrix, self.distortion)[0]
        return np.asarray(points_px, float).reshape(-1, 2)

    def rays(self, points_px: ArrayLike) -> Floats:
        """(N, 2) pixels to (N, 3) unit vectors."""
        points_px = np.asarray(points_px, float).reshape(-1, 1, 2)
        flat = cv2.undistortPoints(points_px, self.matrix, self.distortion).reshape(-1, 2)
        rays = np.column_stack([flat, np.ones(len(flat))])
        return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))


@dataclass(frozen=True)
class HeadPose:
    """From the face's frame to the camera's."""

    rotation: Floats  # (3, 3)
    translation_mm: Floats

    @classmethod
    def of(cls, rotation_vector: ArrayLike, translation_mm: ArrayLike) -> Self:
        return cls(rotation_matrix(rotation_vector), np.asarray(translation_mm, float).ravel())

    @classmethod
    def fit(cls, camera: Camera, points_px: Floats, model_mm: Floats = FACE_MM) -> Self:
        """By PnP, from where the image shows the points `model_mm`."""
        arguments = (model_mm, np.ascontiguousarray(points_px, float), camera.matrix)
        # A face is nearly flat, so it has a second, false pose. SQPnP finds the better one.
        start = cv2.solvePnP(*arguments, camera.distortion, flags=cv2.SOLVEPNP_SQPNP)[1:]
        return cls.of(*cv2.solvePnPRefineLM(*arguments, camera.distortion, *start))

    @classmethod
    def facing(cls, camera: Camera, points_px: Floats, model_mm: Floats) -> Self:
        """From two points at one height, which show no turn, so the head faces the camera."""
        right, left = camera.rays(points_px)
        across, away = left - right, (left + right) / np.linalg.norm(left + right)
        distance_mm = (model_mm[1, 0] - model_mm[0, 0]) / np.linalg.norm(across)
        across /= np.linalg.norm(across)
        rotation = np.column_stack([across, np.cross(away, across), away])
        return cls(rotation, distance_mm * (left + right) / 2 - rotation @ model_mm.mean(0))

    def centre_mm(self, eye: str | None) -> Floats:
        """Of the left or right eye, or else of the face, in the camera's frame."""
        return np.asarray(self.rotation @ _CENTRES_MM[eye] + self.translation_mm)


def rotation_matrix(vector: ArrayLike) -> Floats:
    return np.asarray(cv2.Rodrigues(np.asarray(vector, float).reshape(3))[0], float)
