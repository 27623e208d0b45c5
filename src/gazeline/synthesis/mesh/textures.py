"""Paint one person's skin on the mean face, so that it moves with the mesh.

There are two textures, which multiply. The face's is laid out by x and y. The lids' is laid out by
the angle round the eye and the distance from the lids' margin, along which creases run.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from gazeline.geometry.angles import Floats
from gazeline.synthesis.mesh.face import OPENING_STRETCH, OPENING_Y_MM
from gazeline.synthesis.shading import bump, inside, smooth_noise

# The place of each row and each column. Round the eye, 0° is outward, 90° down and 270° up.
_Y_MM, _X_MM = (axis.astype(np.float32) for axis in np.ogrid[-36:36:0.5, -48:48:0.5])
_FROM_MARGIN_MM, _AROUND_DEG = (axis.astype(np.float32) for axis in np.ogrid[0:20:0.2, 0:361:3.0])
_FACE_SHAPE = (_Y_MM.size, _X_MM.size)
_LID_SHAPE = (_FROM_MARGIN_MM.size, _AROUND_DEG.size)


@dataclass(frozen=True)
class SkinTextures:
    """Two (H, W, 2) images, whose channels scale the skin's shade and its gloss."""

    face: Floats
    lids: Floats

    @classmethod
    def random(cls, fold: float, rng: Generator) -> Self:
        """Paint a random skin. A `fold` of 1 hoods the upper lid, and hides most of its crease."""
        return cls(_paint_face(rng), _paint_lids(fold, rng))

    def look_up(self, x_mm: Floats, y_mm: Floats, from_margin_mm: Floats) -> tuple[Floats, Floats]:
        """Return the shade and the gloss at these (H, W) places on the mean face."""
        down_mm = OPENING_STRETCH * (y_mm - OPENING_Y_MM)
        around_deg = np.asarray(cv2.phase(x_mm, down_mm, angleInDegrees=True), np.float32)
        face = _sample(self.face, _index(x_mm, _X_MM), _index(y_mm, _Y_MM))
        lids = _sample(
            self.lids, _index(around_deg, _AROUND_DEG), _index(from_margin_mm, _FROM_MARGIN_MM)
        )
        both = face * lids
        return both[..., 0], both[..., 1]


def _index(places: Floats, axis: Floats) -> Floats:
    first, second = axis.ravel()[:2].tolist()
    return np.asarray((places - first) / (second - first))


def _sample(texture: Floats, columns: Floats, rows: Floats) -> Floats:
    sampled = cv2.remap(texture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(sampled)


def _paint_face(rng: Generator) -> Floats:
    x, y, uniform = _X_MM, _Y_MM, rng.uniform
    grain = smooth_noise(rng, _FACE_SHAPE, (90, 120))
    blotches = uniform(0.02, 0.09) * smooth_noise(rng, _FACE_SHAPE, (10, 13))
    shade = 1 + blotches + uniform(0, 0.04) * grain

    brow_y_mm = -uniform(14, 22) + uniform(0.003, 0.012) * (x - 6) ** 2
    brow = bump(y - brow_y_mm, uniform(2.5, 5))
    brow *= inside(x + uniform(17, 25), 6) * inside(uniform(20, 30) - x, 12) * (1 + 0.2 * grain)
    shade *= 1 - uniform(0.3, 0.9) * np.minimum(1.3 * brow, 1)

    hollow_by_nose = uniform(0, 0.55) * bump(x + 13, 11) * bump(y - uniform(0, 9), 10)
    shade *= 1 - hollow_by_nose
    shade *= 1 - _corner_fold(x - 13.5, y - 1.3, 12, rng)
    shade *= 1 - _corner_fold(-11 - x, y - 2.2, 7, rng)
    caruncle = uniform(0, 0.5) * bump(x + 11, 2.2) * bump(y - 3, 1.6)
    shade *= 1 - caruncle

    gloss = np.maximum(1 + 0.35 * grain, 0) * (1 - np.minimum(brow, 1))
    return np.dstack([shade, gloss])


def _corner_fold(past_mm: Floats, below_mm: Floats, longest_mm: float, rng: Generator) -> Floats:
    """Return the darkness of the fold in which the upper lid's edge runs on past a corner."""
    uniform = rng.uniform
    line = bump(below_mm - uniform(0, 0.6) * past_mm, uniform(0.5, 1.6))
    line *= inside(past_mm + 1, 2) * bump(past_mm, uniform(1, longest_mm))
    return uniform(0.3, 0.95) * line


def _paint_lids(fold: float, rng: Generator) -> Floats:
    from_margin_mm, around_deg, uniform = _FROM_MARGIN_MM, _AROUND_DEG, rng.uniform
    upper = inside(around_deg - uniform(185, 215), 40) + inside(15 - around_deg, 30)
    lower = inside(uniform(120, 170) - around_deg, 50) * inside(around_deg, 30)

    dark_ring = uniform(0.15, 0.6) * bump(from_margin_mm, uniform(4, 12))
    shade = 1 - dark_ring * (1 + uniform(-0.5, 0.5) * lower)
    upper_lash_line = uniform(0.7, 0.97) * upper * inside(uniform(2.2, 4.2) - from_margin_mm, 1.2)
    shade *= 1 - upper_lash_line
    waterline = uniform(-0.35, 0.4) * lower * bump(from_margin_mm - 0.7, 0.7)
    shade *= 1 + waterline
    patchy = np.clip(1 + 0.3 * smooth_noise(rng, _LID_SHAPE, (1, 30)), 0, 1.2)
    lower_lash_line = 0.55 * uniform() ** 1.5 * lower * patchy
    shade *= 1 - lower_lash_line * bump(from_margin_mm - 2, uniform(0.6, 1.8))

    shade *= 1 - _crease(270, (4, 8), 0.75 - 0.6 * fold, rng)
    shade *= 1 - _crease(270, (6, 11), 0.3, rng)
    shade *= 1 - _crease(100, (3.5, 7), 0.35, rng)
    shade *= 1 - _crease(110, (6, 13), 0.25, rng)
    wrinkles = uniform(0, 0.06) * smooth_noise(rng, _LID_SHAPE, (40, 24))
    shade *= 1 + wrinkles * bump(from_margin_mm, 11)

    tears = 3 * uniform() ** 2 * bump(from_margin_mm - 0.4, 0.6) * lower * patchy**3
    return np.dstack([shade, np.minimum(shade, 1) ** 2 + tears])


def _crease(
    middle_deg: float, from_margin_mm: tuple[float, float], darkest: float, rng: Generator
) -> Floats:
    """Return the darkness of a wavering crease along a lid, which has a light ridge beside it."""
    uniform = rng.uniform
    line_mm = uniform(*from_margin_mm) + 0.5 * smooth_noise(rng, _LID_SHAPE, (1, 8))
    darkness = darkest * uniform() ** 1.5
    along = inside(uniform(55, 90) - np.abs(_AROUND_DEG - middle_deg), 30)
    across = (_FROM_MARGIN_MM - line_mm) / uniform(0.4, 1.1)
    ridge = uniform(0, 0.4) * bump(across + 2, 1.5)
    return np.asarray(darkness * along * (bump(across, 1) - ridge))
