"""Shading functions that the parts of the renderer share. Each gives one value for each pixel."""

import cv2
import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import HEIGHT_PX, PX_PER_MM, WIDTH_PX


def inside(depth_mm: Floats, softness_mm: float = 1 / PX_PER_MM) -> Floats:
    """Return the coverage, from 0 to 1, of pixels that lie this deep inside a shape."""
    return np.clip(depth_mm / softness_mm + 0.5, 0, 1)


def bump(distance: Floats, width: float) -> Floats:
    """Return a bell curve that is 1 at a distance of 0, and 1/e at `width`."""
    # The cap keeps far tails away from subnormal numbers, which are very slow.
    return np.asarray(np.exp(-np.minimum(np.square(distance / width), 20)))


def mix(under: Floats, over: Floats | float, coverage: Floats) -> Floats:
    """Paint `over` on `under`, with an opacity of `coverage`."""
    return under + (over - under) * coverage


def mottle(rng: np.random.Generator, grain_px: int) -> Floats:
    """Return smooth noise with a standard deviation near 1, in blotches about `grain_px` wide."""
    cells = (HEIGHT_PX // grain_px + 1, WIDTH_PX // grain_px + 1)
    return smooth_noise(rng, (HEIGHT_PX, WIDTH_PX), cells)


def smooth_noise(
    rng: np.random.Generator, shape: tuple[int, int], cells: tuple[int, int]
) -> Floats:
    """Return an image of such noise, with this many blotches down and across."""
    coarse = rng.standard_normal(cells, np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def on_plane(x_mm: Floats, y_mm: Floats, head: Floats, forward_mm: float) -> tuple[Floats, Floats]:
    """Return the x and y, in the head's frame, at which each pixel's ray meets a plane of the face.

    The plane lies `forward_mm` in front of the eyeball's centre. `head` is a (3, 3) rotation.
    """
    (a, b), (c, d) = np.linalg.inv(head[:2, :2]).tolist()
    x_mm, y_mm = x_mm + forward_mm * float(head[0, 2]), y_mm + forward_mm * float(head[1, 2])
    return a * x_mm + b * y_mm, c * x_mm + d * y_mm
