"""The field of view: the screen or, without one, where labelled people look."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gazeline.geometry.angles import Floats, wrap_deg
from gazeline.refinement.arrays import Pair, Saved

Unit = Literal["deg", "px", "screen"]  # the last is shares of each row's own screen

TINY = 1e-9  # stands in for a spread of nothing


class Field(Saved):
    unit: Unit
    low: Pair
    high: Pair
    mean: Pair  # Eq. 1

    @property
    def size(self) -> Floats:
        return np.maximum(self.high - self.low, TINY)

    def holds(self, points: Floats) -> NDArray[np.bool_]:
        return np.asarray(((points >= self.low) & (points <= self.high)).all(-1))

    def unwrap(self, points: Floats) -> Floats:
        return unwrap(points, self.mean, self.unit)

    def to_screen(self, points: Floats) -> Floats:
        """(N, 2) points as x right and y down, from -1 to 1 across the field."""
        centred = 2 * (points - self.low) / self.size - 1
        return -centred[:, ::-1] if self.unit == "deg" else centred

    def from_screen(self, points: Floats) -> Floats:
        centred = -points[:, ::-1] if self.unit == "deg" else points
        return self.low + (centred + 1) / 2 * self.size


def screen_field(screen_px: Floats | None) -> Field:
    """A screen that is viewed about its centre. Without a size, each row's own is the unit."""
    size = np.ones(2) if screen_px is None else screen_px
    unit: Unit = "screen" if screen_px is None else "px"
    return Field(unit=unit, low=np.zeros(2), high=size, mean=size / 2)


def unwrap(points: Floats, near: Floats, unit: Unit) -> Floats:
    """(..., 2) points with each yaw within half a turn of `near`'s, so that means make sense."""
    if unit != "deg":
        return points
    yaw_deg = wrap_deg(points[..., 1], near[..., 1])
    return np.stack([points[..., 0], yaw_deg], -1)


def gathered(points: Floats, unit: Unit) -> Floats:
    """(N, 2) points, unwrapped about their own mean direction."""
    if unit != "deg":
        return points
    yaw_deg = np.degrees(np.angle(np.nansum(np.exp(1j * np.radians(points[:, 1])))))
    return unwrap(points, np.array([0, yaw_deg]), unit)
