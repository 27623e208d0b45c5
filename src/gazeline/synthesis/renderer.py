"""Render one left eye as a patch, with exact labels. Each step works on all pixels at once."""

from dataclasses import dataclass

import cv2
import numpy as np

from gazeline.geometry.angles import Floats, rotation
from gazeline.geometry.eyeball import landmarks_px
from gazeline.geometry.patch import CENTRE_PX, HEIGHT_PX, PX_PER_MM, WIDTH_PX, Image, equalise
from gazeline.synthesis.globe import draw_globe
from gazeline.synthesis.lids import Lids, draw_lashes
from gazeline.synthesis.scene import Light, Look, Pose
from gazeline.synthesis.shading import bump, inside, mix, mottle
from gazeline.synthesis.skin import add_spectacles, draw_skin

_ROW, _COLUMN = np.mgrid[:HEIGHT_PX, :WIDTH_PX].astype(np.float32)


@dataclass(frozen=True)
class RenderedEye:
    patch: Image
    landmarks_px: Floats
    radius_px: float


def render(look: Look, pose: Pose, light: Light, rng: np.random.Generator) -> RenderedEye:
    """Centre the patch between the eye's corners, as a crop of a real face is."""
    lids = Lids.posed(look, pose)
    centre_px = CENTRE_PX - (lids.middle_mm + pose.offset_mm) * PX_PER_MM
    x_mm = (_COLUMN - float(centre_px[0])) / PX_PER_MM
    y_mm = (_ROW - float(centre_px[1])) / PX_PER_MM
    head = rotation(pose.head_deg)

    upper_mm, lower_mm = lids.heights_mm(x_mm[0])
    under_upper_mm, over_lower_mm = y_mm - upper_mm, lower_mm - y_mm
    opening = inside(np.minimum(under_upper_mm, over_lower_mm))
    opening *= np.clip((lower_mm - upper_mm) * PX_PER_MM, 0, 1)

    globe = draw_globe(x_mm, y_mm, look, pose.gaze_deg, light)
    globe *= (1 - 0.55 * bump(under_upper_mm, 2.2)) * (1 - 0.2 * bump(over_lower_mm, 0.8))
    image = mix(draw_skin(x_mm, y_mm, head, (upper_mm, lower_mm), look, light), globe, opening)

    inner_mm, outer_mm = float(lids.upper_mm[0, 0]), float(lids.upper_mm[:, 0].max())
    along_lid = inside(x_mm[0] - inner_mm - 2, 6) * inside(outer_mm + 1 - x_mm[0], 2)
    lash_line = bump(under_upper_mm + 0.3, 0.8) + 0.25 * bump(over_lower_mm + 1, 0.6)
    image *= 1 - look.lash_darkness * along_lid * np.minimum(lash_line, 1)
    image *= 1 - draw_lashes(lids, look, pose, centre_px)
    image = add_spectacles(image, x_mm, y_mm, head, look, rng)

    radius_px = look.radius_mm * PX_PER_MM
    labels_px = landmarks_px(pose.gaze_deg, centre_px, radius_px, look.iris_radius_mm * PX_PER_MM)
    return RenderedEye(_photograph(image, light, rng), labels_px, radius_px)


def _photograph(image: Floats, light: Light, rng: np.random.Generator) -> Image:
    uneven = image * (1 + 0.08 * mottle(rng, 64))
    blurred = cv2.GaussianBlur(uneven, (0, 0), light.blur_px)
    noisy = np.asarray(blurred) + light.noise * mottle(rng, 2)
    return equalise(255 * np.clip(noisy, 0, 1) ** 0.7)
