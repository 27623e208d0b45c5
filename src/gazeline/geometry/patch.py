"""The eye patch that every network reads: its size, its scale, and the one function that cuts it.

Pixel centres lie on whole numbers, and points are (x, y).
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazeline.geometry.angles import Floats

Image = NDArray[np.uint8]

HEIGHT_PX, WIDTH_PX = 64, 96
PX_PER_MM = 2.56
CENTRE_PX = np.array([WIDTH_PX - 1, HEIGHT_PX - 1]) / 2

# Stores and models carry this, so that weights never meet patches that were cut another way.
PREPROCESSING = {
    "height_px": HEIGHT_PX,
    "width_px": WIDTH_PX,
    "px_per_mm": PX_PER_MM,
    "colour": "grey",
    "contrast": "histogram-equalised",
    "mirrored_in_model": "right",
}


@dataclass(frozen=True)
class Crop:
    """Where an eye lies in a source image."""

    centre_px: tuple[float, float]  # midway between the eye's corners
    px_per_mm: float
    roll_deg: float = 0.0  # the clockwise turn that makes the eyes level

    @property
    def linear(self) -> Floats:
        cos, sin = math.cos(math.radians(self.roll_deg)), math.sin(math.radians(self.roll_deg))
        return np.asarray(np.multiply([[cos, -sin], [sin, cos]], PX_PER_MM / self.px_per_mm))

    def to_patch(self, points_px: ArrayLike) -> Floats:
        """(..., 2) points of the source image, in the patch."""
        return np.asarray((np.asarray(points_px) - self.centre_px) @ self.linear.T + CENTRE_PX)


def cut_patch(image: Image, crop: Crop) -> Image:
    """The equalised patch of a grey image. Past the image's border, the edge is repeated."""
    # A warp reads only the nearest pixels, so a large source is warped finely and then averaged.
    fine = max(1, round(crop.px_per_mm / PX_PER_MM))
    matrix = fine * np.column_stack([crop.linear, crop.to_patch([0, 0])])
    matrix[:, 2] += (fine - 1) / 2
    size = (WIDTH_PX * fine, HEIGHT_PX * fine)
    warped = cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    return equalise(cv2.resize(warped, (WIDTH_PX, HEIGHT_PX), interpolation=cv2.INTER_AREA))


def equalise(patch: ArrayLike) -> Image:
    return np.asarray(cv2.equalizeHist(np.asarray(patch, np.uint8)), np.uint8)
