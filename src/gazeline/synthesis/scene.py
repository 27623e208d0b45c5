"""What the renderer draws: a person's look, and the moment in which they are seen.

Lengths are in the head's frame, from the centre of the left eyeball: x outward, y down, z back.
Shades are shares of the light that is reflected.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.geometry.eyeball import MEAN_RADIUS_MM


@dataclass(frozen=True)
class Look:
    """What stays the same for one person."""

    radius_mm: float
    iris_radius_mm: float
    iris_shade: float
    sclera_shade: float
    skin_shade: float
    inner_corner_mm: Floats
    outer_corner_mm: Floats
    upper_lid_mm: float  # how far each lid arches from the line between the corners
    lower_lid_mm: float
    lid_skew: float
    crease_mm: float
    crease_darkness: float
    bag_darkness: float
    socket_mm: float
    lash_mm: float
    lash_darkness: float
    brow_mm: float
    brow_darkness: float
    spectacle_shade: float | None
    texture_seed: int

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        uniform = rng.uniform
        return cls(
            radius_mm=MEAN_RADIUS_MM + uniform(-0.4, 0.4),
            iris_radius_mm=uniform(5.1, 6.0),
            iris_shade=0.04 + 0.3 * uniform() ** 3,
            sclera_shade=uniform(0.4, 0.75),
            skin_shade=0.15 + 0.7 * uniform() ** 0.6,
            inner_corner_mm=rng.normal([-14.0, 2.6, -9.5], [0.7, 0.5, 0.6]),
            outer_corner_mm=rng.normal([13.0, 1.5, -5.0], [0.6, 0.6, 0.6]),
            upper_lid_mm=uniform(4.4, 7.2),
            lower_lid_mm=uniform(2.0, 3.8),
            lid_skew=uniform(0.8, 1.15),
            crease_mm=uniform(1.2, 4.5),
            crease_darkness=uniform(0, 0.5),
            bag_darkness=uniform(0, 0.25),
            socket_mm=uniform(0.5, 5),
            lash_mm=uniform(1.5, 5),
            lash_darkness=uniform(0.5, 0.95),
            brow_mm=uniform(12, 20),
            brow_darkness=uniform(0.3, 0.85),
            spectacle_shade=0.8 * uniform() ** 3 if uniform() < 0.3 else None,
            texture_seed=int(rng.integers(2**32)),
        )

    @property
    def sphere_radius_mm(self) -> float:
        return float(np.hypot(self.radius_mm, self.iris_radius_mm))


@dataclass(frozen=True)
class Light:
    """The room and the camera."""

    direction: Floats  # a unit vector toward the lamp, in the camera's frame
    ambient: float
    glint: float
    pupil_share: float
    blur_px: float
    noise: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        direction = rng.normal([0, -0.35, -1], [0.55, 0.35, 0])
        return cls(
            direction=direction / np.linalg.norm(direction),
            ambient=rng.uniform(0.3, 0.8),
            glint=rng.uniform(0, 1) ** 2,
            pupil_share=rng.uniform(0.25, 0.6),
            blur_px=rng.uniform(0.4, 1.1),
            noise=rng.uniform(0.001, 0.005),
        )


@dataclass(frozen=True)
class Pose:
    """One moment, with (pitch, yaw) in the camera's frame."""

    gaze_deg: Floats  # the optical axis
    head_deg: Floats
    openness: float  # 0 is shut, 1 is at rest
    offset_mm: Floats  # how far the crop misses the middle of the eye
