"""Measure how far gaze spills off a screen, which a tracker without a bias would not show."""

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.gaze_log import Flags
from gazeline.refinement.state import RunningSums

_SPILLED_SHARE = 0.1  # people do glance away, so more than this must lie beyond an edge
_PUSHED_OFF_SHARE = 0.02  # and moving it back may push only this much over the opposite edge

# Points are counted in bins, so that a stream needs constant memory.
_BIN_SIZE = 0.025
_LOWER_EDGES = _BIN_SIZE * np.arange(-20, 61)


def spill(points: Floats, counted: Flags, sums: RunningSums) -> Floats:
    """Return the least bias that explains where (N, 2) points lie, in shares of the screen (Eq. 6).

    It is (N, 2) online, and (1, 2) offline. Gaze that is too wide for the screen gives 0.
    """
    bins = np.searchsorted(_LOWER_EDGES[1:], points, "right")
    if sums.online:
        is_below = (bins[:, :, None] <= np.arange(len(_LOWER_EDGES))) & counted[:, None, None]
        terms = is_below.reshape(len(points), -1).astype(float)
        below = sums.add("spill", np.zeros(len(points), int), terms).reshape(is_below.shape)
    else:
        counts = [np.bincount(of_axis, minlength=len(_LOWER_EDGES)) for of_axis in bins[counted].T]
        below = np.cumsum([counts], -1)

    def lower_edge(share: float) -> Floats:
        """Return the lower edge of the bin that holds this quantile."""
        return np.asarray(_LOWER_EDGES[(below < share * below[..., -1:]).sum(-1)])

    # Each quantile is rounded toward the screen's middle.
    past_end = lower_edge(1 - _SPILLED_SHARE) - 1
    past_start = lower_edge(_SPILLED_SHARE) + _BIN_SIZE
    room_at_start = lower_edge(_PUSHED_OFF_SHARE) + _BIN_SIZE
    room_at_end = lower_edge(1 - _PUSHED_OFF_SHARE) - 1
    cases = [
        (past_end > _BIN_SIZE / 2) & (past_end < room_at_start + _BIN_SIZE / 2),
        (past_start < -_BIN_SIZE / 2) & (past_start > room_at_end - _BIN_SIZE / 2),
    ]
    return np.select(cases, [past_end, past_start], 0)
