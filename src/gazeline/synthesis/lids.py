"""The lids: two curves that lie on the eyeball, follow its gaze, and turn with the head."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from gazeline.geometry.angles import Floats, rotation, to_vector
from gazeline.geometry.patch import HEIGHT_PX, PX_PER_MM, WIDTH_PX
from gazeline.synthesis.scene import Look, Pose

_ALONG = np.linspace(0, 1, 48)
_THICKNESS_MM = 1.0


@dataclass(frozen=True)
class Lids:
    """Each margin as (48, 3) points in the camera's frame, from the inner corner outward."""

    upper_mm: Floats
    lower_mm: Floats

    @classmethod
    def posed(cls, look: Look, pose: Pose) -> Self:
        head = rotation(pose.head_deg)
        iris_y_mm = look.radius_mm * (head.T @ to_vector(pose.gaze_deg))[1]
        chord_mm = look.inner_corner_mm + np.outer(
            _ALONG, look.outer_corner_mm - look.inner_corner_mm
        )
        lower_mm = (look.lower_lid_mm + 0.35 * iris_y_mm) * _arch(1.25)
        upper_mm = (0.75 * iris_y_mm - look.upper_lid_mm) * _arch(look.lid_skew)
        upper_mm = lower_mm - pose.openness * np.maximum(lower_mm - upper_mm, 0)

        def on_eyeball(drop_mm: Floats) -> Floats:
            x, y, z = chord_mm.T
            y = y + drop_mm
            squared = (look.sphere_radius_mm + _THICKNESS_MM) ** 2 - x**2 - y**2
            z = np.minimum(z, -np.sqrt(np.maximum(squared, 0)))
            return np.asarray(np.column_stack([x, y, z]) @ head.T)

        return cls(on_eyeball(upper_mm), on_eyeball(lower_mm))

    @property
    def middle_mm(self) -> Floats:
        """Midway between the corners, as the camera sees it."""
        return np.asarray(self.upper_mm[0, :2] + self.upper_mm[-1, :2]) / 2

    def heights_mm(self, x_mm: Floats) -> tuple[Floats, Floats]:
        """The y of the upper and the lower margin in each column of pixels."""

        def height(margin_mm: Floats) -> Floats:
            # A margin that turns back has gone out of sight behind the eyeball.
            ahead_mm = np.maximum.accumulate(margin_mm[:, 0])
            return np.asarray(np.interp(x_mm, ahead_mm, margin_mm[:, 1]), np.float32)

        return height(self.upper_mm), height(self.lower_mm)


def draw_lashes(lids: Lids, look: Look, pose: Pose, centre_px: Floats) -> Floats:
    """How much of each pixel the lashes hide."""
    rng = np.random.default_rng(look.texture_seed)
    canvas = np.zeros((2 * HEIGHT_PX, 2 * WIDTH_PX), np.uint8)
    lift = 0.6 - 1.1 * pose.openness  # the upper lashes swing down as the lid shuts
    for margin_mm, down, share in ((lids.upper_mm, lift, 1.0), (lids.lower_mm, 0.7, 0.4)):
        roots = rng.integers(8, len(_ALONG), int(60 * share))
        direction = rng.normal([0, down, -0.8], 0.15, (len(roots), 3))
        direction[:, 0] += _ALONG[roots] - 0.4
        reach_mm = share * look.lash_mm * direction @ rotation(pose.head_deg).T
        ends_mm = np.stack([margin_mm[roots], margin_mm[roots] + reach_mm], 1)[..., :2]
        ends_px = np.rint(2 * (ends_mm * PX_PER_MM + centre_px) + 0.5).astype(np.int32)
        cv2.polylines(canvas, list(ends_px), isClosed=False, color=200 * share)
    reduced = cv2.resize(canvas, (WIDTH_PX, HEIGHT_PX), interpolation=cv2.INTER_AREA)
    return np.asarray(reduced, np.float32) * (look.lash_darkness / 255)


def _arch(skew: float) -> Floats:
    """From 0 at the corners to 1; a skew over 1 moves the top outward."""
    return np.asarray(np.abs(np.sin(np.pi * _ALONG**skew)) ** 0.85)
