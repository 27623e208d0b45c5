"""The analytic renderer: one left eye with exact labels. Each step works on all pixels at once."""

from dataclasses import dataclass

import cv2
import numpy as np

from gazeline.geometry.angles import Floats, rotation
from gazeline.geometry.eyeball import landmarks_px
from gazeline.geometry.patch import CENTRE_PX, HEIGHT_PX, PX_PER_MM, WIDTH_PX, Image, equalise
from gazeline.synthesis.globe import draw_globe
from gazeline.synthesis.lids import Lids, draw_lashes, draw_margins
from gazeline.synthesis.scene import Light, Look, Pose
from gazeline.synthesis.shading import bump, inside, mix, mottle
from gazeline.synthesis.skin import draw_nose, draw_skin

_ROW, _COLUMN = np.mgrid[:HEIGHT_PX, :WIDTH_PX].astype(np.float32)


@dataclass(frozen=True)
class RenderedEye:
    """A grey eye patch, with the exact labels of its eyeball."""

    patch: Image
    landmarks_px: Floats  # (10, 2)
    radius_px: float


def render(look: Look, pose: Pose, light: Light, rng: np.random.Generator) -> RenderedEye:
    """Render a left eye, centred between its corners as a crop of a real face is."""
    lids, head = Lids.posed(look, pose), rotation(pose.head_deg)
    px_per_mm = PX_PER_MM
    if look.spectacles:
        px_per_mm *= look.spectacles.magnification
    # Every layer is drawn in millimetres from the eyeball's centre, which lies at `centre_px`.
    centre_px = CENTRE_PX - (lids.middle_mm + pose.offset_mm) * px_per_mm
    x_mm = (_COLUMN - float(centre_px[0])) / px_per_mm
    y_mm = (_ROW - float(centre_px[1])) / px_per_mm

    upper_mm, lower_mm = lids.heights_mm(x_mm[0])
    under_upper_mm, over_lower_mm = y_mm - upper_mm, lower_mm - y_mm
    gap_mm = lower_mm - upper_mm
    opening = inside(np.minimum(under_upper_mm, over_lower_mm)) * np.clip(gap_mm * px_per_mm, 0, 1)

    globe, glints = draw_globe(x_mm, y_mm, look, pose.gaze_deg, light)
    # The upper lid casts a shadow, and little light reaches into the corners.
    globe *= (1 - light.lid_shadow * bump(under_upper_mm, 2.6)) * (1 - 0.45 * bump(gap_mm, 4.5))
    globe *= 1 + 0.12 * mottle(rng, 16)
    skin = draw_skin(x_mm, y_mm, head, lids, look, light)
    image = draw_margins(mix(skin, globe + glints, opening), x_mm, y_mm, lids, look)
    image *= 1 - draw_lashes(lids, look, pose, centre_px, px_per_mm)
    image = draw_nose(image, x_mm, y_mm, head, look, light)
    if look.spectacles:
        image = look.spectacles.draw(image, x_mm, y_mm, head, rng)

    radius_px = look.radius_mm * px_per_mm
    labels_px = landmarks_px(pose.gaze_deg, centre_px, radius_px, look.iris_radius_mm * px_per_mm)
    return RenderedEye(_photograph(image, light, rng), labels_px, radius_px)


def _photograph(image: Floats, light: Light, rng: np.random.Generator) -> Image:
    """Turn light into a patch as a camera does: blur, noise, gamma, sharpening, exposure, JPEG."""
    uneven = image * (1 + 0.06 * mottle(rng, 64))
    blurred = np.asarray(cv2.GaussianBlur(uneven, (0, 0), light.blur_px))
    encoded = np.maximum(blurred + light.noise * mottle(rng, 2), 0) ** 0.6
    sharpened = encoded + light.sharpening * (encoded - cv2.GaussianBlur(encoded, (0, 0), 1.5))
    exposed = np.clip(sharpened * (140 / np.median(sharpened[::4, ::4])), 0, 255)
    _, jpeg = cv2.imencode(
        ".jpg", exposed.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, light.jpeg_quality]
    )
    return equalise(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)))
