"""The patches that networks read: their sizes and scales, and the one function that cuts them.

Pixel centres lie on whole numbers, and points are (x, y). Colour is RGB.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazeline.geometry.angles import Floats

type Image = NDArray[np.uint8]


@dataclass(frozen=True)
class Patch:
    """How a patch is cut.

    Stores and models each record one, so that weights never meet patches cut another way.
    """

    region: str  # eye or face
    height_px: int
    width_px: int
    px_per_mm: float
    colour: str  # rgb, or grey, which is histogram-equalised

    def __str__(self) -> str:
        kind = "grey" if self.channels == 1 else "colour"
        return f"{self.width_px}×{self.height_px} {kind} {self.region}s"

    @property
    def channels(self) -> int:
        """Return 1 for a grey patch, and 3 for a colour one."""
        return 1 if self.colour == "grey" else 3

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape of one patch's array: (H, W) in grey, or (H, W, 3) in colour."""
        if self.channels == 1:
            return (self.height_px, self.width_px)
        return (self.height_px, self.width_px, 3)

    @property
    def centre_px(self) -> Floats:
        """Return the (x, y) of the patch's centre."""
        return np.array([(self.width_px - 1) / 2, (self.height_px - 1) / 2])


EYE = Patch("eye", 64, 96, 2.56, "grey")
COLOUR_EYE = Patch("eye", 128, 128, 3.0, "rgb")
FACE = Patch("face", 224, 224, 1.6, "rgb")
PATCHES = {"eye": EYE, "colour_eye": COLOUR_EYE, "face": FACE}

# The eyeball model, and so the renderer, work on `EYE` alone.
HEIGHT_PX = EYE.height_px
WIDTH_PX = EYE.width_px
PX_PER_MM = EYE.px_per_mm
CENTRE_PX = EYE.centre_px

_MAX_SUPERSAMPLING = 16  # bounds the memory that one patch takes while it is cut


class Region(Protocol):
    """Where a patch lies in a source image."""

    @property
    def px_per_mm(self) -> float:
        """Return the scale of the source image there."""

    def warp(self, image: Image, size_px: tuple[int, int], px_per_mm: float) -> Image:
        """Return the region, centred in an image of this width, height and scale."""


@dataclass(frozen=True)
class Crop:
    """A region of an image that needs no change of perspective."""

    centre_px: tuple[float, float]  # for an eye, midway between its corners
    px_per_mm: float
    roll_deg: float = 0.0  # the clockwise turn that makes the eyes level

    def to_patch(self, points_px: ArrayLike) -> Floats:
        """Map (..., 2) points of the source image to the grey eye patch."""
        centred_px = np.asarray(points_px) - self.centre_px
        return np.asarray(centred_px @ self._linear(PX_PER_MM).T + CENTRE_PX)

    def to_source(self, points_px: ArrayLike, patch: Patch) -> Floats:
        """Map (..., 2) points of a patch to the source image."""
        inverse = np.linalg.inv(self._linear(patch.px_per_mm))
        return np.asarray((np.asarray(points_px) - patch.centre_px) @ inverse.T + self.centre_px)

    def warp(self, image: Image, size_px: tuple[int, int], px_per_mm: float) -> Image:
        """Return the region, centred in an image of this width, height and scale."""
        linear = self._linear(px_per_mm)
        matrix = np.column_stack([linear, (np.array(size_px) - 1) / 2 - linear @ self.centre_px])
        return np.asarray(cv2.warpAffine(image, matrix, size_px, borderMode=cv2.BORDER_REPLICATE))

    def _linear(self, px_per_mm: float) -> Floats:
        """Return the (2, 2) rotation and zoom from the source to an image of this scale."""
        cos, sin = math.cos(math.radians(self.roll_deg)), math.sin(math.radians(self.roll_deg))
        return np.asarray(np.multiply([[cos, -sin], [sin, cos]], px_per_mm / self.px_per_mm))


def centred(image: Image, px_per_mm: float) -> Crop:
    """Return the region at the middle of an image that is already centred on an eye or face."""
    return Crop(((image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2), px_per_mm)


def cut_patch(image: Image, region: Region, patch: Patch = EYE) -> Image:
    """Cut a patch from an image, for training and for prediction alike.

    Args:
        image: An (H, W) grey or (H, W, 3) RGB image. Past its border, the edge is repeated.
        region: Where the patch lies in it: a `Crop` or a `Normalisation`.
        patch: The size, scale and colour to cut.

    Returns:
        Bytes in the shape `patch.shape`. A grey patch is histogram-equalised.
    """
    # A warp reads only the nearest pixels, which would alias a large source. So the region is
    # warped at about its own scale, and then averaged down.
    factor = min(max(1, round(region.px_per_mm / patch.px_per_mm)), _MAX_SUPERSAMPLING)
    large_px = (factor * patch.width_px, factor * patch.height_px)
    large = region.warp(image, large_px, factor * patch.px_per_mm)
    cut = cv2.resize(large, (patch.width_px, patch.height_px), interpolation=cv2.INTER_AREA)
    if patch.channels == 1:
        if cut.ndim == 3:
            cut = cv2.cvtColor(cut, cv2.COLOR_RGB2GRAY)
        return equalise(cut)
    if cut.ndim == 2:
        cut = cv2.cvtColor(cut, cv2.COLOR_GRAY2RGB)
    return np.asarray(cut, np.uint8)


def equalise(patch: ArrayLike) -> Image:
    """Equalise the histogram of an (H, W) grey patch."""
    return np.asarray(cv2.equalizeHist(np.asarray(patch, np.uint8)), np.uint8)
