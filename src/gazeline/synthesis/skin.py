"""Draw the face round the eye: a lit relief with folds and a brow, from nose to temple."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import PX_PER_MM
from gazeline.synthesis.lids import Lids
from gazeline.synthesis.scene import Light, Look
from gazeline.synthesis.shading import bump, inside, mix, mottle, on_plane


def draw_skin(
    x_mm: Floats,
    y_mm: Floats,
    head: Floats,
    lids: Lids,
    look: Look,
    light: Light,
) -> Floats:
    """Return the skin's brightness at each pixel. `head` is the head's (3, 3) rotation."""
    rng = np.random.default_rng(look.texture_seed)

    def place(forward_mm: float) -> tuple[Floats, Floats]:
        """Return the pixels' x and y from a feature, whose place varies from face to face.

        If it did not, a network would read head pose from a cue that real faces lack.
        """
        right_mm, down_mm, nearer_mm = rng.normal(0, [2.5, 1.2, 2]).tolist()
        x, y = on_plane(x_mm, y_mm, head, forward_mm + nearer_mm)
        return x - right_mm, y - down_mm

    x, y = place(forward_mm=10)
    brow_x, brow_y = place(forward_mm=16)
    inner_x, inner_y = place(forward_mm=10)
    orbit_x, orbit_y = place(forward_mm=9)

    below_brow_mm = brow_y + look.brow_mm - 0.008 * (brow_x - 3) ** 2
    upper_mm, lower_mm = lids.heights_mm(x_mm[0])
    past_inner_mm, past_outer_mm = lids.past_corners_mm(x_mm[0])
    droop_mm = 0.6 * np.maximum(past_outer_mm, 0) - np.minimum(past_inner_mm, 0)
    above_mm, below_mm = upper_mm + droop_mm - y_mm, y_mm - lower_mm
    near_eye = inside(16 - np.abs(x - 1), 8)
    hollow = bump(np.hypot((inner_x + 13) / 1.1, inner_y + 1), 8)
    fold_mm = above_mm - look.crease_mm * (1 + 0.12 * mottle(rng, 32))
    relief_mm = (
        rng.uniform(1, 5) * bump(np.hypot(x / 1.25, y), 10)  # the eyeball under the lids
        + look.socket_mm * (bump(below_brow_mm, 7) - hollow)
        + rng.uniform(2, 10) * bump(brow_x + 31, 10)  # the nose
        + 5 * bump(y - 18, 8)  # the cheek
        - rng.uniform(0, 0.015) * np.maximum(x, 0) ** 2  # the temple
        + near_eye * (look.bag_mm * bump(below_mm - 1.5, 2) - look.crease_depth * bump(fold_mm, 1))
        + 0.04 * mottle(rng, 5)
        + 0.4 * mottle(rng, 24)
    )

    grain = mottle(rng, 2)
    shade = look.skin_shade * (1 + 0.05 * mottle(rng, 16) + look.roughness * grain)
    shade *= 1 - 0.05 * look.socket_mm * hollow
    shade *= 1 - look.orbit_darkness * bump(np.hypot((orbit_x - 1) / 1.8, orbit_y + 1), 9.5)
    shade *= 1 - 0.7 * look.crease_depth * near_eye * bump(fold_mm, 0.6)
    shade *= 1 - 0.2 * look.bag_mm * near_eye * bump(below_mm - 4, 2.2)
    shade *= 1 - look.wrinkle_darkness * near_eye * _wrinkles(below_mm, x, rng)
    shade *= 1 - look.brow_darkness * np.minimum(bump(below_brow_mm, 3.5) * (1 + 0.2 * grain), 1)

    diffuse, gloss = _lighting(relief_mm, head, light)
    skin = shade * diffuse + look.oiliness * gloss * (1 + 0.3 * grain)
    # A head that turns away shows what is behind the temple.
    temple_x, temple_y = on_plane(x_mm, y_mm, head, -2)
    beyond = inside(temple_x - look.temple_mm - 0.012 * temple_y**2, 0.8) * inside(head[0, 2], 0.2)
    return mix(skin, light.background, beyond)


def draw_nose(
    image: Floats, x_mm: Floats, y_mm: Floats, head: Floats, look: Look, light: Light
) -> Floats:
    """Draw the bridge of the nose, which hides the inner corner when the head turns far."""
    x, y = on_plane(x_mm, y_mm, head, look.nose_mm)
    edge_mm = -x - 28 + 0.25 * y + 0.02 * y**2
    lit = look.skin_shade * (light.ambient + (1 - light.ambient) * inside(edge_mm, 12))
    return mix(image, lit, inside(edge_mm, 2.5))


def _lighting(relief_mm: Floats, head: Floats, light: Light) -> tuple[Floats, Floats]:
    """Return the diffuse and the glossy light that a relief sends to the camera."""
    slope_y, slope_x = np.gradient(relief_mm * PX_PER_MM)
    length = np.sqrt(1 + slope_x**2 + slope_y**2)

    def facing(direction: Floats) -> Floats:
        x, y, z = (head.T @ direction / np.linalg.norm(direction)).tolist()
        return np.asarray(-(slope_x * x + slope_y * y + z) / length)

    diffuse = light.ambient + (1 - light.ambient) * np.maximum(facing(light.direction), 0)
    halfway = light.direction + np.array([0, 0, -1])  # between the lamp and the camera
    gloss = bump(np.sqrt(np.abs(1 - facing(halfway))), 0.17)
    return diffuse, gloss


def _wrinkles(below_mm: Floats, x: Floats, rng: np.random.Generator) -> Floats:
    """Return the coverage of two broken lines that run beside the lower lid."""
    lines = sum(
        bump(below_mm - depth_mm - slope * x, 0.4)
        for depth_mm, slope in rng.uniform([1.5, -0.05], [6, 0.15], (2, 2)).tolist()
    )
    return lines * inside(mottle(rng, 16), 2)
