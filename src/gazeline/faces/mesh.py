"""A face's 478 landmarks, and what can be read from them without a camera."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import Crop, Image

CORNERS = [33, 133, 362, 263, 61, 291]  # in the order of `FACE_MM`
FACE_HEIGHT_MM = 180.0  # nominal: it only gives a region its scale

_SHUT_OPENNESS = 0.17  # open eyes have about 0.3, and the narrowest hundredth 0.18
_LIDS = {"right": ([160, 159, 158], [144, 145, 153]), "left": ([387, 386, 385], [373, 374, 380])}
_ENDS = {"right": CORNERS[:2], "left": CORNERS[2:4]}


@dataclass(frozen=True)
class Mesh:
    points_px: Floats  # (478, 3): x, y and, on the same scale, depth from the head's middle
    presence: float  # the network's belief that this is a face, from 0 to 1

    @property
    def corners_px(self) -> Floats:
        """(6, 2), of the eyes and the mouth."""
        return self.points_px[CORNERS, :2]

    @cached_property
    def region(self) -> Crop:
        """Where to look for this face again."""
        roll_deg = levelling_deg(*self.corners_px[[0, 3]])
        cos, sin = math.cos(math.radians(roll_deg)), math.sin(math.radians(roll_deg))
        turn = np.array([[cos, -sin], [sin, cos]])
        level_px = self.points_px[:, :2] @ turn.T
        low_px, high_px = level_px.min(0), level_px.max(0)
        x_px, y_px = (low_px + high_px) / 2 @ turn
        return Crop((x_px, y_px), float((high_px - low_px).max()) / FACE_HEIGHT_MM, roll_deg)

    @property
    def is_blinking(self) -> bool:
        return (self._openness("left") + self._openness("right")) / 2 < _SHUT_OPENNESS

    def shows(self, eye: str, image: Image) -> bool:
        """Whether both corners of an eye lie in the image."""
        ends_px = self.points_px[_ENDS[eye], :2]
        return bool(((ends_px >= 0) & (ends_px < image.shape[1::-1])).all())

    def _openness(self, eye: str) -> float:
        """The gap between an eye's lids, over its width."""
        upper_px, lower_px = (self.points_px[lid].mean(0) for lid in _LIDS[eye])
        first_px, second_px = self.points_px[_ENDS[eye]]
        return float(np.linalg.norm(upper_px - lower_px) / np.linalg.norm(first_px - second_px))


def levelling_deg(right_px: Floats, left_px: Floats) -> float:
    """The clockwise turn that brings two eyes to one height."""
    across_px, down_px = left_px - right_px
    return -math.degrees(math.atan2(down_px, across_px))


def distance(first: Crop, second: Crop) -> float:
    """Between two regions' centres, in heights of the larger face."""
    larger_px = FACE_HEIGHT_MM * max(first.px_per_mm, second.px_per_mm)
    return math.dist(first.centre_px, second.centre_px) / larger_px
