"""Make a real eye look steeply up or down, by warping its iris and lids between its corners.

A dataset with a narrow range, as Columbia Gaze has only three pitches, teaches a network never to
answer beyond it. Synthetic eyes do not prevent that, since the network tells them from real ones.
Redirected eyes work against it, because they look real.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import CENTRE_PX, PX_PER_MM
from gazeline.models.compute import upload

# With more, or with small turns, a network takes the shape of a person's lids for their gaze.
_CHANCE = 0.03
_LEAST_SHARE = 0.5  # of the largest turn

# Lengths are from the midpoint between the corners, with y down. docs/synthetic.md has the anatomy.
_IRIS_MM_PER_DEG = 0.15  # the iris moves 0.185 mm, and the corners follow it a little
_HALF_WIDTH_MM = 15.0  # the warp ends just beyond the corners
_UPPER_LID_MM = -5.0  # from here down to the corners' height, all moves with the iris
_FADE_ABOVE_MM = 7.0
# The lower lid follows less than half of an eye's turn, but nearly all of a head's.
_FADE_BELOW_MM = (3.3, 9.0)


@dataclass(frozen=True)
class Redirection:
    """A change of pitch for each of N eye patches, which is 0 for most of them."""

    pitch_deg: Floats  # (N,)
    fade_below_mm: Floats  # (N,)

    @classmethod
    def random(cls, is_real: NDArray[np.bool_], most_deg: float, rng: np.random.Generator) -> Self:
        """Draw a turn of up to `most_deg`, up or down, for a few of the (N,) real eyes."""
        count = len(is_real)
        is_turned = is_real & (rng.uniform(size=count) < _CHANCE)
        shares = rng.choice([-1, 1], count) * rng.uniform(_LEAST_SHARE, 1, count)
        return cls(np.where(is_turned, most_deg * shares, 0), rng.uniform(*_FADE_BELOW_MM, count))

    def source_offsets_px(self, x_px: Tensor, y_px: Tensor) -> Tensor:
        """Return how far below each of the (N, H, W) points of the warped patches its source is."""
        centre_x_px, centre_y_px = CENTRE_PX.tolist()
        x_mm, y_mm = (x_px - centre_x_px) / PX_PER_MM, (y_px - centre_y_px) / PX_PER_MM
        across = (1 - (x_mm.abs() / _HALF_WIDTH_MM) ** 3).relu()
        reach_mm = across * upload(_IRIS_MM_PER_DEG * self.pitch_deg[:, None, None], y_mm)
        # The share depends on where the source lies, so one step estimates that first.
        source_y_mm = y_mm + reach_mm * self._moved_share(y_mm)
        offsets_px: Tensor = PX_PER_MM * reach_mm * self._moved_share(source_y_mm)
        return offsets_px

    def _moved_share(self, y_mm: Tensor) -> Tensor:
        """Return the share of the iris's move that the skin makes at these (N, H, W) heights."""
        above = (_UPPER_LID_MM - y_mm).relu() / _FADE_ABOVE_MM
        below = y_mm.relu() / upload(self.fade_below_mm[:, None, None], y_mm)
        return torch.exp(-above.square() - below.square())
