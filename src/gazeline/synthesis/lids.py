"""Draw the lids: two curves that lie on the eyeball, follow its gaze, and turn with the head."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from gazeline.geometry.angles import Floats, rotation, to_vector
from gazeline.geometry.patch import HEIGHT_PX, WIDTH_PX
from gazeline.synthesis.scene import Look, Pose
from gazeline.synthesis.shading import bump, inside, mix

_ALONG = np.linspace(0, 1, 48)  # where the points of a margin lie, from the inner corner outward


@dataclass(frozen=True)
class Lids:
    """The lids' margins: (48, 3) points in the camera's frame, from the inner corner outward."""

    upper_mm: Floats
    lower_mm: Floats

    @classmethod
    def posed(cls, look: Look, pose: Pose) -> Self:
        """Place a person's lids for one gaze, head pose and openness."""
        head = rotation(pose.head_deg)
        iris_y_mm = look.radius_mm * (head.T @ to_vector(pose.gaze_deg))[1]
        span_mm = look.outer_corner_mm - look.inner_corner_mm
        chord_mm = look.inner_corner_mm + np.outer(_ALONG, span_mm)
        # Ligaments tie the corners to the eye's muscles, so they follow it a little too.
        chord_mm[:, 1] += (0.15 + 0.2 * _ALONG) * iris_y_mm
        upper_arch = _arch(look.lid_skews[0], look.lid_points[0])
        lower_arch = _arch(look.lid_skews[1], look.lid_points[1])
        lower_mm = (look.lower_lid_mm + 0.25 * iris_y_mm) * lower_arch
        upper_mm = (0.55 * iris_y_mm - look.upper_lid_mm) * upper_arch
        upper_mm = lower_mm - pose.openness * np.maximum(lower_mm - upper_mm, 0)

        def on_eyeball(drop_mm: Floats) -> Floats:
            x, y, z = chord_mm.T
            y = y + drop_mm
            squared = (look.sphere_radius_mm + look.lid_thickness_mm) ** 2 - x**2 - y**2
            z = np.minimum(z, -np.sqrt(np.maximum(squared, 0)))
            return np.asarray(np.column_stack([x, y, z]) @ head.T)

        return cls(on_eyeball(upper_mm), on_eyeball(lower_mm))

    @property
    def middle_mm(self) -> Floats:
        """Return the (x, y) midway between the corners, as the camera sees it."""
        return np.asarray(self.upper_mm[0, :2] + self.upper_mm[-1, :2]) / 2

    def heights_mm(self, x_mm: Floats) -> tuple[Floats, Floats]:
        """Return the y of the upper and the lower margin in each column of pixels."""

        def height(margin_mm: Floats) -> Floats:
            # A margin that turns back has gone out of sight behind the eyeball.
            ahead_mm = np.maximum.accumulate(margin_mm[:, 0])
            return np.asarray(np.interp(x_mm, ahead_mm, margin_mm[:, 1]), np.float32)

        return height(self.upper_mm), height(self.lower_mm)

    def past_corners_mm(self, x_mm: Floats) -> tuple[Floats, Floats]:
        """Return how far each column lies to the right of the inner and of the outer corner."""
        return x_mm - float(self.upper_mm[0, 0]), x_mm - float(self.upper_mm[:, 0].max())


def draw_margins(image: Floats, x_mm: Floats, y_mm: Floats, lids: Lids, look: Look) -> Floats:
    """Draw a wet line on the lower lid, and a dark one on the upper that runs on as a fold."""
    x_mm = x_mm[0]
    upper_mm, lower_mm = lids.heights_mm(x_mm)
    past_inner_mm, past_outer_mm = lids.past_corners_mm(x_mm)
    between = inside(past_inner_mm - 2, 4) * inside(-past_outer_mm - 1, 4)
    wet = bump(y_mm - lower_mm - 0.4, 0.4) * (1 + 0.5 * np.sin(0.7 * x_mm + look.texture_seed % 7))
    image = image * (1 + between * (look.waterline * wet - 0.2 * bump(y_mm - lower_mm - 1.4, 0.7)))

    line_mm = upper_mm + 0.45 * np.maximum(past_outer_mm, 0) - 0.4 * look.hood_mm
    along = inside(past_inner_mm + 0.5, 4) * bump(np.maximum(past_outer_mm, 0), look.tail_mm)
    thickness_mm = look.hood_mm * (0.6 + 0.025 * np.clip(past_inner_mm, 0, 28))
    return mix(image, 0, look.lash_darkness * along * bump((y_mm - line_mm) / thickness_mm, 1))


def draw_lashes(lids: Lids, look: Look, pose: Pose, centre_px: Floats, px_per_mm: float) -> Floats:
    """Return the share of each pixel that the lashes hide."""
    rng = np.random.default_rng(look.texture_seed)
    # They are drawn at twice the size, which antialiases them.
    canvas = np.zeros((2 * HEIGHT_PX, 2 * WIDTH_PX), np.uint8)
    # The upper lashes swing down as the lid shuts.
    lift = 0.6 - (0.6 + 0.12 * look.lash_mm) * pose.openness
    for margin_mm, down, share in ((lids.upper_mm, lift, 1.0), (lids.lower_mm, 0.7, 0.4)):
        roots = rng.integers(8, len(_ALONG), int(60 * share))
        direction = rng.normal([0, down, -0.8], 0.15, (len(roots), 3))
        direction[:, 0] += _ALONG[roots] - 0.4
        reach_mm = share * look.lash_mm * direction @ rotation(pose.head_deg).T
        ends_mm = np.stack([margin_mm[roots], margin_mm[roots] + reach_mm], 1)[..., :2]
        ends_px = np.rint(2 * (ends_mm * px_per_mm + centre_px) + 0.5).astype(np.int32)
        cv2.polylines(canvas, list(ends_px), isClosed=False, color=150 * share)
    reduced = cv2.resize(canvas, (WIDTH_PX, HEIGHT_PX), interpolation=cv2.INTER_AREA)
    return np.asarray(reduced, np.float32) * (look.lash_darkness / 255)


def _arch(skew: float, point: float) -> Floats:
    """Return a lid's shape, which rises from 0 at the corners to 1."""
    return np.asarray(np.abs(np.sin(np.pi * _ALONG**skew)) ** point)
