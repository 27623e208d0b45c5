"""Describe what the renderer draws: a person's look, the light, and the pose in one moment.

Lengths are in the head's frame, from the centre of the left eyeball: x outward, y down, z back.
Shades are shares of the light that is reflected. The anatomy was set by comparing mean images with
those of validation people, as docs/synthetic.md describes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.geometry.eyeball import MEAN_RADIUS_MM
from gazeline.synthesis.spectacles import Spectacles


@dataclass(frozen=True)
class Look:
    """The anatomy and colouring of one person, which stay the same from frame to frame."""

    radius_mm: float  # from the eyeball's centre to the iris plane
    iris_radius_mm: float
    iris_shade: float
    sclera_shade: float
    caruncle_mm: float  # how far the flesh of the inner corner reaches over the white
    skin_shade: float
    roughness: float
    oiliness: float
    inner_corner_mm: Floats
    outer_corner_mm: Floats
    upper_lid_mm: float  # how far each lid arches from the line between the corners
    lower_lid_mm: float
    lid_skews: Floats  # upper and lower; over 1 moves the top of the arch outward
    lid_points: Floats  # under 1 rounds the arch at the corners, and over 1 tapers it
    lid_thickness_mm: float
    hood_mm: float  # the thickness of the dark line on the upper lid
    tail_mm: float  # how far that line runs on past the outer corner
    waterline: float  # the brightness of the wet line on the lower lid
    crease_mm: float  # how far the fold lies above the upper lid
    crease_depth: float
    bag_mm: float  # how far the skin under the eye bulges
    wrinkle_darkness: float
    orbit_darkness: float
    socket_mm: float  # how deep the eye is set
    nose_mm: float  # how far forward the bridge of the nose stands
    temple_mm: float  # how far outward the face ends
    lash_mm: float  # the length of the upper lashes
    lash_darkness: float
    brow_mm: float  # the height of the brow
    brow_darkness: float
    spectacles: Spectacles | None
    texture_seed: int

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """Draw a random person."""
        uniform = rng.uniform
        skin_shade = 0.12 + 0.68 * uniform() ** 0.45
        return cls(
            radius_mm=MEAN_RADIUS_MM + uniform(-0.4, 0.4),
            iris_radius_mm=uniform(5.3, 6.2),
            iris_shade=0.02 + 0.25 * uniform() ** 4,
            sclera_shade=0.15 + skin_shade * uniform(0.4, 0.9),
            caruncle_mm=uniform(-1.5, 2),
            skin_shade=skin_shade,
            roughness=uniform(0.003, 0.02),
            oiliness=0.2 * uniform() ** 2,
            inner_corner_mm=rng.normal([-14.0, 3.5, -11.5], [1.0, 0.5, 0.7]),
            outer_corner_mm=rng.normal([13.8, 2.4, -4.6], [0.7, 0.6, 0.8]),
            upper_lid_mm=uniform(4.8, 7.6),
            lower_lid_mm=uniform(0.9, 2.8),
            lid_skews=uniform([0.8, 0.9], [1.3, 1.6]),
            lid_points=uniform([0.5, 0.7], [0.9, 1.3]),
            lid_thickness_mm=uniform(0.2, 1.6),
            hood_mm=uniform(0.6, 1.5),
            tail_mm=uniform(1, 6),
            waterline=0.4 * uniform() ** 2,
            crease_mm=uniform(1.5, 5),
            crease_depth=max(uniform(-0.2, 0.9), 0),
            bag_mm=uniform(0, 1.2),
            wrinkle_darkness=0.3 * uniform() ** 2,
            orbit_darkness=uniform(0.15, 0.55),
            socket_mm=uniform(0.3, 4),
            nose_mm=uniform(15, 26),
            temple_mm=uniform(24, 33),
            lash_mm=1 + 4 * uniform() ** 2,
            lash_darkness=uniform(0.7, 0.97),
            brow_mm=uniform(14, 24),
            brow_darkness=uniform(0.3, 0.85),
            spectacles=Spectacles.random(rng) if uniform() < 0.35 else None,
            texture_seed=int(rng.integers(2**32)),
        )

    @property
    def sphere_radius_mm(self) -> float:
        """Return the radius of the white sphere, on which the iris's edge lies."""
        return float(np.hypot(self.radius_mm, self.iris_radius_mm))


@dataclass(frozen=True)
class Light:
    """The light in the room, and the flaws of the camera."""

    direction: Floats  # a unit vector toward the lamp, in the camera's frame
    fill_direction: Floats  # toward a second lamp, which only glints
    ambient: float  # the share of the light that comes from all sides
    lid_shadow: float
    glint: float
    glint_width: float
    background: float  # the brightness of what is behind the head
    pupil_share: float  # the pupil's radius over the iris's
    blur_px: float
    noise: float
    sharpening: float
    jpeg_quality: int

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """Draw a random room and camera."""
        uniform = rng.uniform
        lamps = rng.normal([0, -0.45, -1], [0.45, 0.3, 0], (2, 3))
        direction, fill_direction = lamps / np.linalg.norm(lamps, axis=1, keepdims=True)
        return cls(
            direction=direction,
            fill_direction=fill_direction,
            ambient=uniform(0.3, 0.8),
            lid_shadow=uniform(0.4, 0.85),
            glint=uniform() ** 2,
            glint_width=0.025 + 0.04 * uniform() ** 3,
            background=0.6 * uniform() ** 3,
            pupil_share=uniform(0.25, 0.6),
            blur_px=0.45 + 0.9 * uniform() ** 2,
            noise=uniform(0.001, 0.005),
            sharpening=uniform(0, 0.7),
            jpeg_quality=int(rng.integers(70, 100)),
        )


@dataclass(frozen=True)
class Pose:
    """The eye and the head in one moment. Angles are (pitch, yaw) in the camera's frame."""

    gaze_deg: Floats  # the optical axis
    head_deg: Floats
    openness: float  # 0 is shut, 1 is at rest
    offset_mm: Floats  # how far the crop misses the middle of the eye
