"""The face round the eye: a lit relief with folds and a brow, and spectacles before it."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import PX_PER_MM
from gazeline.synthesis.scene import Light, Look
from gazeline.synthesis.shading import bump, inside, mix, mottle


def on_plane(x_mm: Floats, y_mm: Floats, head: Floats, forward_mm: float) -> tuple[Floats, Floats]:
    """Where rays meet a plane `forward_mm` before the eyeball's centre, in the head's frame."""
    (a, b), (c, d) = np.linalg.inv(head[:2, :2]).tolist()
    x_mm, y_mm = x_mm + forward_mm * float(head[0, 2]), y_mm + forward_mm * float(head[1, 2])
    return a * x_mm + b * y_mm, c * x_mm + d * y_mm


def draw_skin(
    x_mm: Floats,
    y_mm: Floats,
    head: Floats,
    lids_y_mm: tuple[Floats, Floats],
    look: Look,
    light: Light,
) -> Floats:
    """The skin's brightness, given the height of each lid's margin in each column."""
    x, y = on_plane(x_mm, y_mm, head, 10)
    brow_x, brow_y = on_plane(x_mm, y_mm, head, 16)
    below_brow_mm = brow_y + look.brow_mm - 0.008 * (brow_x - 3) ** 2
    hollow = bump(np.hypot((x + 12) / 1.2, y + 3), 8)
    relief_mm = (
        5 * bump(np.hypot(x / 1.25, y), 10)  # the eyeball under the lids
        + look.socket_mm * (bump(below_brow_mm, 7) - hollow)
        + 10 * bump(brow_x + 30, 10)  # the nose
        + 3 * bump(y - 17, 8)  # the cheek
        - 0.012 * np.maximum(x, 0) ** 2  # the temple
    )
    slope_y, slope_x = np.gradient(relief_mm * PX_PER_MM)
    lamp_x, lamp_y, lamp_z = (head.T @ light.direction).tolist()
    facing = -(slope_x * lamp_x + slope_y * lamp_y + lamp_z) / np.sqrt(1 + slope_x**2 + slope_y**2)
    lit = light.ambient + (1 - light.ambient) * np.maximum(facing, 0)

    above_mm, below_mm = lids_y_mm[0] - y_mm, y_mm - lids_y_mm[1]
    near_eye = inside(15 - np.abs(x), 8)
    rng = np.random.default_rng(look.texture_seed)
    grain = mottle(rng, 2)
    shade = look.skin_shade * (1 + 0.03 * mottle(rng, 16) + 0.01 * mottle(rng, 5) + 0.008 * grain)
    shade *= 1 - 0.06 * look.socket_mm * (hollow + bump(np.hypot(x / 1.5, y + 3), 10))
    shade *= 1 - look.crease_darkness * near_eye * bump(above_mm - look.crease_mm, 0.8)
    shade *= 1 - 0.5 * look.crease_darkness * near_eye * bump(above_mm - 1, 4)
    shade *= 1 - look.bag_darkness * near_eye * bump(below_mm - 4, 2)
    shade *= 1 - look.brow_darkness * np.minimum(bump(below_brow_mm, 3.5) * (1 + 0.2 * grain), 1)
    return np.asarray(shade * lit)


def add_spectacles(
    image: Floats, x_mm: Floats, y_mm: Floats, head: Floats, look: Look, rng: np.random.Generator
) -> Floats:
    """Draw a rim, and a reflection on the lens, for those who wear them."""
    if look.spectacle_shade is None:
        return image
    width_mm, height_mm, drop_mm, rim_mm = (
        np.random.default_rng(look.texture_seed).uniform([18, 9, 0, 0.3], [26, 16, 5, 1.5]).tolist()
    )
    x, y = on_plane(x_mm, y_mm, head, 25)
    squared = np.hypot(np.square(x / width_mm), np.square((y - drop_mm) / height_mm))
    on_lens_mm = (1 - np.sqrt(squared)) * height_mm
    reflection = inside(mottle(rng, 24) - 1.2, 0.5) * inside(on_lens_mm) * rng.uniform(0, 0.25)
    return mix(image + reflection, look.spectacle_shade, inside(rim_mm - np.abs(on_lens_mm)))
