"""Shade the eyeball: the sclera, an iris behind a refracting cornea, and its reflections."""

import numpy as np
from numpy.random import Generator

from gazeline.geometry.angles import Floats, rotation, to_vector
from gazeline.synthesis.globe import CORNEA_RADIUS_MM, refract, sphere_normal
from gazeline.synthesis.mesh.lighting import Room
from gazeline.synthesis.mesh.person import Person
from gazeline.synthesis.shading import bump, inside, mix

_IRIS_RECESS_MM = 0.4  # behind the cornea's edge
_PUPIL_SHADE = 0.008


def shade_eyeball(
    person: Person, room: Room, x_mm: Floats, y_mm: Floats, gaze_deg: Floats, rng: Generator
) -> Floats:
    """Return the shade at (N,) places, which count from the eye's centre in the camera's frame."""
    axes = rotation(gaze_deg)
    # The cornea is a smaller sphere, whose centre lies this far behind the iris's edge.
    behind_iris_mm = np.sqrt(CORNEA_RADIUS_MM**2 - person.iris_radius_mm**2)
    centre_mm = (behind_iris_mm - person.radius_mm) * axes[:, 2]
    cornea_x_mm, cornea_y_mm = x_mm - centre_mm[0], y_mm - centre_mm[1]
    normal = sphere_normal(cornea_x_mm, cornea_y_mm, CORNEA_RADIUS_MM)

    # These are in the eye's own frame, where the iris plane is at constant z.
    hit_mm, ray = axes.T @ normal * CORNEA_RADIUS_MM, axes.T @ refract(normal)
    above_iris_mm = -behind_iris_mm - hit_mm[2]
    on_cornea = inside(above_iris_mm, rng.uniform(0.5, 1.4))
    on_cornea *= inside(CORNEA_RADIUS_MM - np.hypot(cornea_x_mm, cornea_y_mm))
    path_mm = (above_iris_mm + _IRIS_RECESS_MM) / np.maximum(ray[2], 0.1)
    across_mm, down_mm = hit_mm[:2] + ray[:2] * path_mm

    iris = _iris(person, across_mm, down_mm, rng)
    toward_corners = inside(np.abs(x_mm) - 10, 6)
    sclera = person.shades.sclera * (1 - rng.uniform(0, 0.5) * toward_corners)
    return mix(sclera, iris + _reflections(normal, room, gaze_deg, rng), on_cornea)


def _iris(person: Person, across_mm: Floats, down_mm: Floats, rng: Generator) -> Floats:
    """Return the shade at points of the iris plane. The pupil lies a little toward the nose."""
    fibres = 1 + 0.12 * np.sin(17 * np.arctan2(down_mm, across_mm) + 2 * across_mm)
    rim = rng.uniform(0.2, 0.7) * bump(np.hypot(across_mm, down_mm) - person.iris_radius_mm, 1.2)
    from_pupil_mm = np.hypot(across_mm + rng.normal(0.15, 0.15), down_mm + rng.normal(0, 0.15))
    in_pupil = inside(rng.uniform(1.3, 3.2) - from_pupil_mm)
    return mix(person.shades.iris * fibres * (1 - rim), _PUPIL_SHADE, in_pupil)


def _reflections(normal: Floats, room: Room, gaze_deg: Floats, rng: Generator) -> Floats:
    """Return what the cornea mirrors: a dim room, the key lamp, and a screen near the gaze."""
    uniform = rng.uniform
    mirrored = -2 * normal[2] * normal
    mirrored[2] -= 1
    light = uniform(0, 0.025) * (1 + np.sin(rng.normal(0, 3, 3) @ mirrored + uniform(0, 7)))
    toward_screen = to_vector(gaze_deg + rng.normal(0, 25, 2))
    for toward in (room.toward_key, toward_screen):
        half_width = uniform(0.06, 0.35)  # of a square source, in radians
        apart = np.abs(mirrored - toward[:, None]).max(axis=0)
        light += 0.025 * uniform() ** 3 / half_width**2 * inside(half_width - apart, 0.1)
    return np.asarray(light)
