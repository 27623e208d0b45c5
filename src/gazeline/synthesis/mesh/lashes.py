"""Draw the lashes as curved hairs that grow from the mesh's lash line."""

from dataclasses import dataclass

import cv2
import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.synthesis.mesh.person import Person

_FINER = 2  # hairs are thinner than a pixel, so they are drawn larger and then shrunk
_ALONG_HAIR = np.linspace(0, 1, 4)[:, None, None]


@dataclass(frozen=True)
class _Row:
    """The lashes of one lid."""

    around_deg: tuple[float, float]  # where they grow
    count: int
    size: float  # their length and darkness, as a share of the upper lashes'
    slope: float  # how far down they point at the root
    curl: float  # and how much further at the tip


def draw_lashes(
    person: Person,
    skin_px: Floats,
    to_px: Floats,
    pitch_in_head_deg: float,
    blink: float,
    shape: tuple[int, int],
) -> Floats:
    """Return how much of each pixel the lashes hide. The upper ones swing with their lid.

    `skin_px` holds the (V, 2) posed vertices, and the (2, 3) `to_px` projects a length in the
    head's frame into the image.
    """
    rng = np.random.default_rng(person.lash_seed)  # so that a person keeps the same hairs
    line_px = person.model.lash_line @ skin_px.astype(np.float32)
    line_deg = person.model.lash_line_deg
    upper_slope = 0.15 - person.lash_lift - pitch_in_head_deg / 60 + blink
    upper = _Row((215, 358), count=150, size=1, slope=upper_slope, curl=-0.45)
    lower = _Row((5, 135), count=30, size=0.4, slope=0.6, curl=0.3)

    height, width = shape
    canvas = np.zeros((_FINER * height, _FINER * width), np.uint8)
    for row in (upper, lower):
        roots_deg = rng.uniform(*row.around_deg, row.count)
        roots_px = np.column_stack([np.interp(roots_deg, line_deg, axis) for axis in line_px.T])
        direction = rng.normal([0.15, row.slope, -0.9], 0.13, (row.count, 3))
        direction[:, 0] += 0.45 * np.cos(np.radians(roots_deg))  # they fan out toward the corners
        along = _ALONG_HAIR * rng.uniform(0.4, 1, (row.count, 1))
        hairs_mm = row.size * person.lash_mm * along * (direction + along * [0, row.curl, 0.2])
        hairs_px = (roots_px + hairs_mm @ to_px.T).swapaxes(0, 1)
        on_canvas_px = np.rint(_FINER * (hairs_px + 0.5) - 0.5).astype(np.int32, order="C")
        cv2.polylines(canvas, list(on_canvas_px), isClosed=False, color=220 * row.size)
    coverage = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(coverage * np.float32(person.lash_darkness / 255))
