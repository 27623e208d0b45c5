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

from gazeline.geometry.angles import Convention, Floats, rotation, to_angles, to_vector
from gazeline.geometry.camera import Camera
from gazeline.geometry.patch import Image, Patch

DISTANCE_MM = 600.0  # of the virtual camera, in every dataset with scaled labels


@dataclass(frozen=True)
class Normalisation:
    camera: Camera
    centre_mm: Floats  # of the eye or face, in the camera's frame
    rotation: Floats  # (3, 3), from the camera's frame to the virtual one's

    @classmethod
    def of(cls, camera: Camera, centre_mm: Floats, head_rotation: Floats) -> Self:
        z = centre_mm / np.linalg.norm(centre_mm)
        y = np.cross(z, head_rotation[:, 0])
        y /= np.linalg.norm(y)
        return cls(camera, centre_mm, np.stack([np.cross(y, z), y, z]))

    @property
    def zoom(self) -> float:
        return DISTANCE_MM / float(np.linalg.norm(self.centre_mm))

    @property
    def px_per_mm(self) -> float:
        """In the source image."""
        return float(self.camera.matrix[0, 0] / self.centre_mm[2])

    def warp(self, image: Image, size_px: tuple[int, int], px_per_mm: float) -> Image:
        """The lens is undistorted in the same step, so only the patch's own pixels are touched."""
        focal_px = px_per_mm * np.linalg.norm(self.centre_mm)
        x_px, y_px = (np.array(size_px) - 1) / 2
        virtual = np.array([[focal_px, 0, x_px], [0, focal_px, y_px], [0, 0, 1]])
        lens = (self.camera.matrix, self.camera.distortion)
        x, y = cv2.initUndistortRectifyMap(*lens, self.rotation, virtual, size_px, cv2.CV_32FC1)
        return np.asarray(cv2.remap(image, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))

    def to_source(self, points_px: Floats, patch: Patch) -> Floats:
        """(N, 2) points of a patch, in the source image."""
        flat_mm = (points_px - patch.centre_px) / patch.px_per_mm
        return self.camera.project(self.centre_mm + flat_mm @ self.rotation[:2])

    def to_label(self, convention: Convention) -> Floats:
        """The (3, 3) matrix from a direction in the camera's frame to its label's."""
        return np.diag([1, 1, self.zoom if convention == "scaled" else 1]) @ self.rotation

    def label_deg(self, direction: ArrayLike, convention: Convention = "unscaled") -> Floats:
        return to_angles(np.asarray(direction) @ self.to_label(convention).T)

    def direction(self, label_deg: ArrayLike, convention: Convention = "unscaled") -> Floats:
        """The inverse of `label_deg`: unit vectors in the camera's frame."""
        vectors = to_vector(label_deg) @ np.linalg.inv(self.to_label(convention)).T
        return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))

    @property
    def toward_deg(self) -> Floats:
        """From the eye or face into the camera, which the virtual one calls (0, 0)."""
        return to_angles(-self.centre_mm)

    @cached_property
    def roll_deg(self) -> float:
        """The clockwise turn that follows the one to `toward_deg`."""
        rolled = self.rotation @ rotation(self.toward_deg)
        return float(np.degrees(np.arctan2(rolled[1, 0], rolled[0, 0])))


def head_angles_deg(head_rotation: Floats) -> Floats:
    """Where a head points, with the signs of gaze."""
    return to_angles(-head_rotation[:, 2])


def head_roll_deg(head_rotation: Floats) -> float:
    """Clockwise in the image, about the way that the head points."""
    rolled = rotation(head_angles_deg(head_rotation)).T @ head_rotation
    return float(np.degrees(np.arctan2(rolled[1, 0], rolled[0, 0])))


def rescaled_deg(label_deg: ArrayLike, zoom: ArrayLike) -> Floats:
    """(..., 2) unscaled labels as scaled ones; with one over the (...) zoom, the reverse."""
    vectors = to_vector(label_deg)
    vectors[..., 2] *= np.asarray(zoom)
    return to_angles(vectors)
