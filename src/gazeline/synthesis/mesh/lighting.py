"""Light the face with six distant lamps, each of which casts shadows.

Points are in the camera's frame, from the ball's centre.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.random import Generator

from gazeline.geometry.angles import Floats, rotation
from gazeline.synthesis.mesh.facekit import Indices
from gazeline.synthesis.mesh.raster import rasterise

# The ceiling, the two side walls, the wall ahead and the floor, as (pitch, yaw) from the face.
_SURROUND_DEG = np.array([[55, 0], [20, 55], [20, -55], [0, 0], [-40, 0]])
_SURROUND_POWERS = np.array([2, 1, 1, 1, 0.5])
_SHADOW_MM = 80  # the side of a shadow map, which has one pixel to the millimetre
_LIFT_MM = 0.6  # a point is tested this far above its surface, which would otherwise shade it


@dataclass(frozen=True)
class Room:
    """A key lamp, and five more that stand for the walls, the ceiling and the floor."""

    lamps: Floats  # (6, 3, 3) rotations, whose z runs along the lamp's rays
    powers: Floats  # (6,) which sum to 1
    bounce: float  # the light that reaches into every shadow

    @classmethod
    def random(cls, rng: Generator) -> Self:
        """Draw a random room."""
        key_deg = rng.normal([15, 0], [22, 35]).clip(-75, 75)
        surround_deg = _SURROUND_DEG + rng.uniform(-15, 15, _SURROUND_DEG.shape)
        surround = rng.uniform(0.15, 1, len(_SURROUND_DEG)) ** 2 * _SURROUND_POWERS
        key = rng.uniform(0, 0.75)
        return cls(
            lamps=rotation(np.vstack([key_deg, surround_deg])),
            powers=np.append(key, (1 - key) * surround / surround.sum()),
            bounce=rng.uniform(0.04, 0.3),
        )

    @property
    def toward_key(self) -> Floats:
        """The unit vector toward the key lamp."""
        return -self.lamps[0, :, 2]


class Lighting:
    """A room's light, with the shadows that one posed skin casts in it."""

    def __init__(self, room: Room, skin_mm: Floats, triangles: Indices) -> None:
        self.room = room
        self._shadow_maps = [
            rasterise(_seen_by(lamp, skin_mm), triangles, _SHADOW_MM, _SHADOW_MM)[0]
            for lamp in room.lamps
        ]

    def at(self, points_mm: Floats, normals: Floats) -> tuple[Floats, Floats]:
        """Return the diffuse and the glossy light that (N, 3) points send to the camera."""
        diffuse, gloss = np.zeros((2, len(points_mm)))
        normals = np.ascontiguousarray(normals)
        lifted_mm = points_mm + _LIFT_MM * normals
        lamps = zip(self.room.lamps, self.room.powers, self._shadow_maps, strict=True)
        for lamp, power, shadow_map in lamps:
            seen_mm = _seen_by(lamp, lifted_mm)
            _add_lamp(diffuse, gloss, seen_mm, normals, -lamp[:, 2], power, shadow_map)
        return diffuse, gloss


def _seen_by(lamp: Floats, points_mm: Floats) -> Floats:
    """Return the column, row and depth of points in a lamp's shadow map."""
    seen_mm = points_mm @ lamp
    seen_mm[:, 0] += _SHADOW_MM / 2
    seen_mm[:, 1] += _SHADOW_MM / 2
    return seen_mm


@njit(fastmath=True)
def _add_lamp(
    diffuse: Floats,
    gloss: Floats,
    seen_mm: Floats,
    normals: Floats,
    toward: Floats,
    power: float,
    shadow_map: Floats,
) -> None:
    """Add Lambert's diffuse term, wrapped a little into the shadow, and Blinn's gloss."""
    halfway_length = np.sqrt(2 - 2 * toward[2])  # of the sum of the ways to the lamp and the camera
    for n in range(len(seen_mm)):
        x = min(max(seen_mm[n, 0], 0.0), _SHADOW_MM - 1.01)
        y = min(max(seen_mm[n, 1], 0.0), _SHADOW_MM - 1.01)
        # A shadow's edge is softened over the four nearest pixels, and over about 1 mm of depth.
        lit = 0.0
        for row in range(int(y), int(y) + 2):
            for column in range(int(x), int(x) + 2):
                clear = min(max(1.3 + 0.8 * (shadow_map[row, column] - seen_mm[n, 2]), 0.0), 1.0)
                lit += clear * (1 - abs(y - row)) * (1 - abs(x - column))
        facing = normals[n, 0] * toward[0] + normals[n, 1] * toward[1] + normals[n, 2] * toward[2]
        diffuse[n] += power * lit * max(facing + 0.15, 0.0)
        gloss[n] += power * lit * max((facing - normals[n, 2]) / halfway_length, 0.0) ** 32
