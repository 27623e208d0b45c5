"""Ray-trace the eyeball: a white sphere, and an iris seen through a refracting cornea."""

import numpy as np

from gazeline.geometry.angles import Floats, rotation
from gazeline.synthesis.scene import Light, Look
from gazeline.synthesis.shading import bump, inside, mix

CORNEA_RADIUS_MM = 7.8  # of curvature, in an average adult
_CORNEA_INDEX = 1.376  # of refraction


def draw_globe(
    x_mm: Floats, y_mm: Floats, look: Look, gaze_deg: Floats, light: Light
) -> tuple[Floats, Floats]:
    """Return the diffuse light and the glints that each pixel sees.

    The rays are parallel, and the (H, W) `x_mm` and `y_mm` count from the eyeball's centre.
    """
    axes = rotation(gaze_deg).astype(np.float32)
    lamp = light.direction.astype(np.float32)
    normal = sphere_normal(x_mm, y_mm, look.sphere_radius_mm)
    lit = light.ambient + (1 - light.ambient) * np.maximum(_dot(lamp, normal), 0)
    # Past the sphere lies the flesh of the eye's corners.
    flesh = inside(np.hypot(x_mm - look.caruncle_mm, y_mm) - look.sphere_radius_mm + 0.3, 2.5)
    white = mix(look.sclera_shade * lit, 0.55 * look.skin_shade, flesh)

    # The cornea is a smaller sphere, centred this far forward so that it meets the iris's edge.
    forward_mm = look.radius_mm - (CORNEA_RADIUS_MM**2 - look.iris_radius_mm**2) ** 0.5
    centre_mm = -forward_mm * axes[:, 2]
    x_mm, y_mm = x_mm - centre_mm[0], y_mm - centre_mm[1]
    normal = sphere_normal(x_mm, y_mm, CORNEA_RADIUS_MM)
    # From here on, points are in the eye's own frame, where the iris plane is at constant z.
    hit_mm = np.tensordot(axes.T, CORNEA_RADIUS_MM * normal, 1)
    above_iris_mm = forward_mm - look.radius_mm - hit_mm[2]
    on_cornea = inside(above_iris_mm, 0.9) * inside(CORNEA_RADIUS_MM - np.hypot(x_mm, y_mm))

    ray = np.tensordot(axes.T, refract(normal), 1)
    across_mm, down_mm = hit_mm[:2] + ray[:2] * above_iris_mm / np.maximum(ray[2], 0.1)
    iris = _iris(across_mm, down_mm, look, light.pupil_share)

    glints = _glint(light.direction, normal, light) + _glint(light.fill_direction, normal, light)
    return mix(white, iris, on_cornea), glints * on_cornea


def _glint(lamp: Floats, normal: Floats, light: Light) -> Floats:
    """Return the reflection of one lamp in the cornea."""
    halfway = (lamp + np.array([0, 0, -1])).astype(np.float32)
    misalignment = np.sqrt(np.abs(1 - _dot(halfway / np.linalg.norm(halfway), normal)))
    return light.glint * bump(misalignment, light.glint_width)


def _iris(across_mm: Floats, down_mm: Floats, look: Look, pupil_share: float) -> Floats:
    """Return the shade at points of the iris plane: radial fibres, a dark rim and the pupil."""
    from_centre_mm = np.hypot(across_mm, down_mm)
    fibres = np.random.default_rng(look.texture_seed).uniform(0.8, 1.2, 49).astype(np.float32)
    sector = (np.arctan2(down_mm, across_mm) * (24 / np.pi) + 24.5).astype(int)  # from 0 to 48
    shade = fibres[sector]
    shade *= look.iris_shade * (1 - 0.5 * bump(from_centre_mm - look.iris_radius_mm, 1.0))
    return mix(shade, 0.02, inside(pupil_share * look.iris_radius_mm - from_centre_mm))


def sphere_normal(x_mm: Floats, y_mm: Floats, radius_mm: float) -> Floats:
    """Return a sphere's (3, ...) normals on the side that faces the camera."""
    x, y = x_mm / radius_mm, y_mm / radius_mm
    return np.stack([x, y, -np.sqrt(np.maximum(1 - x * x - y * y, 0))])


def refract(normal: Floats) -> Floats:
    """Bend rays that arrive along +z at a surface with these (3, ...) normals, by Snell's law."""
    ratio, cosine = 1 / _CORNEA_INDEX, -normal[2]
    ray = normal * (ratio * cosine - np.sqrt(1 - ratio**2 * (1 - cosine**2)))
    ray[2] += ratio
    return np.asarray(ray)


def _dot(vector: Floats, field: Floats) -> Floats:
    return np.tensordot(vector, field, 1)
