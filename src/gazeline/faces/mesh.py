"""A mesh holds one face's landmarks in an image, and a `FaceFinder` produces meshes.

Landmarks are numbered as in MediaPipe's Face Landmarker. Left and right are the person's own.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import Crop, Image

CORNERS = [33, 133, 362, 263, 61, 291]  # of the eyes and the mouth, in the order of `FACE_MM`
EYE_CORNERS = {"right": CORNERS[:2], "left": CORNERS[2:4]}
# Like an eye's corners, the landmarks of its lids go from image left to image right.
UPPER_LIDS = {"right": [160, 159, 158], "left": [385, 386, 387]}
LOWER_LIDS = {"right": [144, 145, 153], "left": [380, 374, 373]}
EARS = [234, 454]  # where they meet the face
IRIS_CENTRES = {"right": 468, "left": 473}

FACE_HEIGHT_MM = 180.0  # a nominal height, which only gives a face's region its scale


@dataclass(frozen=True)
class Mesh:
    """A mesh is the 478 landmarks of one face."""

    points_px: Floats  # (478, 3): x, y and, on the same scale, depth from the head's middle
    presence: float  # the confidence that this is a face, from 0 to 1

    @property
    def corners_px(self) -> Floats:
        """Return the (6, 2) corners of the eyes and the mouth."""
        return self.points_px[CORNERS, :2]

    @cached_property
    def region(self) -> Crop:
        """Return the level box around the face, in which to look for it again."""
        roll_deg = levelling_deg(self.corners_px[0], self.corners_px[3])
        cos, sin = math.cos(math.radians(roll_deg)), math.sin(math.radians(roll_deg))
        rotation = np.array([[cos, -sin], [sin, cos]])
        level_px = self.points_px[:, :2] @ rotation.T
        low_px, high_px = level_px.min(axis=0), level_px.max(axis=0)
        x_px, y_px = (low_px + high_px) / 2 @ rotation
        return Crop((x_px, y_px), float((high_px - low_px).max()) / FACE_HEIGHT_MM, roll_deg)

    def shows(self, eye: str, image: Image) -> bool:
        """Return whether both corners of the left or right eye lie inside the image."""
        return bool(is_inside(self.points_px[EYE_CORNERS[eye], :2], image).all())

    def eyes_inside(self, image: Image) -> list[str]:
        """Return those of the left and the right eye that lie inside the image."""
        return [eye for eye in ("left", "right") if self.shows(eye, image)]

    def aspect_ratio(self, eye: str) -> float:
        """Return the gap between an eye's lids, divided by its width."""
        upper_px = self.points_px[UPPER_LIDS[eye]].mean(axis=0)
        lower_px = self.points_px[LOWER_LIDS[eye]].mean(axis=0)
        first_px, second_px = self.points_px[EYE_CORNERS[eye]]
        return float(np.linalg.norm(upper_px - lower_px) / np.linalg.norm(first_px - second_px))


class Window(NamedTuple):
    """A window is a square of an image, and may reach past the image's edges."""

    left_px: int
    top_px: int
    side_px: int


class RigidFace(NamedTuple):
    """A rigid face is those N landmarks of an average face that no expression moves."""

    landmarks: list[int]  # their numbers in a mesh
    points_mm: Floats  # (N, 3), on the axes of `FACE_MM`
    weights: Floats  # (N,), for the fit of the head's pose; they sum to 1


class FaceFinder(Protocol):
    """Search, tracking and pose need only this of a landmark model. Images are 8-bit RGB.

    A finder is called by one thread at a time, unless it has a true attribute `is_thread_safe`.
    """

    rigid: RigidFace

    def detect(self, image: Image, window: Window) -> list[Crop]:
        """Return the regions of the faces in `window`, the most confident first.

        A face must be found if it fills a seventh of the window's side and has an eye in the image.
        """

    def mesh(self, image: Image, region: Crop, passes: int = 1) -> Mesh:
        """Return the landmarks of the face in `region`, with a low presence if it has none.

        Each pass after the first looks where the one before found the face.
        """


def is_inside(points_px: Floats, image: Image) -> NDArray[np.bool_]:
    """Return for each of (..., 2) points whether it lies inside the image."""
    height_px, width_px = image.shape[:2]
    return np.asarray(((points_px >= 0) & (points_px < (width_px, height_px))).all(axis=-1))


def levelling_deg(right_px: Floats, left_px: Floats) -> float:
    """Return the clockwise rotation that brings the right and the left eye to one height."""
    across_px, down_px = left_px - right_px
    return -math.degrees(math.atan2(down_px, across_px))


def centre_distance(first: Crop, second: Crop) -> float:
    """Return the distance between two faces' centres, in heights of the larger face."""
    larger_px = FACE_HEIGHT_MM * max(first.px_per_mm, second.px_per_mm)
    return math.dist(first.centre_px, second.centre_px) / larger_px
