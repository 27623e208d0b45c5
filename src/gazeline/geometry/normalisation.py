"""Camera normalisation (Sugano, Matsushita and Sato 2014; Zhang, Sugano and Bulling 2018).

A virtual camera turns to look straight at the eye or face, rolls with the head, and zooms to one
scale. The 2014 labels are `scaled` along with the zoom, and the 2018 labels are `unscaled`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import Convention, Floats, cross, rotation, to_angles, to_vector
from gazeline.geometry.camera import Camera
from gazeline.geometry.patch import Image, Patch

DISTANCE_MM = 600.0  # of the virtual camera, in every dataset with scaled labels


@dataclass(frozen=True)
class Normalisation:
    """The virtual camera that looks at one eye or face. `cut_patch` takes it as a region."""

    camera: Camera
    centre_mm: Floats  # of the eye or face, in the camera's frame
    rotation: Floats  # (3, 3), from the camera's frame to the virtual one's

    @classmethod
    def of(cls, camera: Camera, centre_mm: Floats, head_rotation: Floats) -> Self:
        """Aim at the point `centre_mm`, level with a head that has this (3, 3) rotation."""
        z = centre_mm / np.linalg.norm(centre_mm)
        y = cross(z, head_rotation[:, 0])
        y /= np.linalg.norm(y)
        return cls(camera, centre_mm, np.stack([cross(y, z), y, z]))

    @property
    def zoom(self) -> float:
        """Return the virtual camera's distance as a multiple of the real one's."""
        return DISTANCE_MM / float(np.linalg.norm(self.centre_mm))

    @property
    def px_per_mm(self) -> float:
        """Return the scale of the eye or face in the source image."""
        return float(self.camera.matrix[0, 0] / self.centre_mm[2])

    def warp(self, image: Image, size_px: tuple[int, int], px_per_mm: float) -> Image:
        """Return what the virtual camera sees, as an image of this width, height and scale."""
        focal_px = px_per_mm * np.linalg.norm(self.centre_mm)
        x_px, y_px = (np.array(size_px) - 1) / 2
        virtual = np.array([[focal_px, 0, x_px], [0, focal_px, y_px], [0, 0, 1]])
        # The lens is undistorted in the same step, so only the patch's own pixels are touched.
        x, y = cv2.initUndistortRectifyMap(
            self.camera.matrix,
            self.camera.distortion,
            self.rotation,
            virtual,
            size_px,
            cv2.CV_32FC1,
        )
        return np.asarray(cv2.remap(image, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))

    def to_source(self, points_px: Floats, patch: Patch) -> Floats:
        """Map (N, 2) points of a patch to the source image."""
        flat_mm = (points_px - patch.centre_px) / patch.px_per_mm
        return self.camera.project(self.centre_mm + flat_mm @ self.rotation[:2])

    def to_label(self, convention: Convention) -> Floats:
        """Return the (3, 3) matrix from a direction in the camera's frame to its label's."""
        depth_scale = self.zoom if convention == "scaled" else 1
        return np.diag([1, 1, depth_scale]) @ self.rotation

    def label_deg(self, direction: ArrayLike, convention: Convention = "unscaled") -> Floats:
        """Convert (..., 3) directions in the camera's frame to (..., 2) normalised labels."""
        return to_angles(np.asarray(direction) @ self.to_label(convention).T)

    def direction(self, label_deg: ArrayLike, convention: Convention = "unscaled") -> Floats:
        """Convert (..., 2) normalised labels to (..., 3) unit vectors in the camera's frame."""
        vectors = to_vector(label_deg) @ np.linalg.inv(self.to_label(convention)).T
        return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))

    @property
    def toward_deg(self) -> Floats:
        """Return the direction from the eye or face to the camera, whose label is (0, 0)."""
        return to_angles(-self.centre_mm)

    @cached_property
    def roll_deg(self) -> float:
        """Return the clockwise roll that the virtual camera adds after it has been aimed."""
        return _angle_about_z_deg(self.rotation @ rotation(self.toward_deg))


def head_angles_deg(head_rotation: Floats) -> Floats:
    """Return the pitch and yaw, with the signs of gaze, of a head's (3, 3) rotation."""
    return to_angles(-head_rotation[:, 2])


def head_roll_deg(head_rotation: Floats) -> float:
    """Return a head's roll about the direction in which it points, clockwise in the image."""
    return _angle_about_z_deg(rotation(head_angles_deg(head_rotation)).T @ head_rotation)


def rescaled_deg(label_deg: ArrayLike, zoom: ArrayLike) -> Floats:
    """Convert (..., 2) unscaled labels to scaled ones. One over the (...) zoom converts back."""
    vectors = to_vector(label_deg)
    vectors[..., 2] *= np.asarray(zoom)
    return to_angles(vectors)


def _angle_about_z_deg(matrix: Floats) -> float:
    return float(np.degrees(np.arctan2(matrix[1, 0], matrix[0, 0])))
