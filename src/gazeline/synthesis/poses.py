"""Draw head poses and gazes as people hold them, within the ranges that the settings give.

The head is mostly near the middle of its range, and the gaze goes part of the way with it. Every
pair of numbers is (pitch, yaw).
"""

import numpy as np
from numpy.random import Generator

from gazeline.geometry.angles import Floats
from gazeline.storage.config.settings import Synthesize

# These are shares of half of a range. Each is written as the degrees that it was chosen as, over
# the half range that it was chosen for.
_HEAD_SD = np.array([12 / 32, 20 / 45])
_GAZE_SD = np.array([13 / 45, 16 / 60])
_GAZE_BIAS = np.array([-2 / 45, 0])  # people look down more than up

_GAZE_WITH_HEAD = np.array([0.6, 0.5])  # the share of a turn of the head that the gaze follows
_LEAST_TURN_DEG, _MOST_TURN_DEG = np.array([-38, -48]), np.array([28, 48])  # of an eye in its head


class NaturalPoses:
    """A normal distribution of head poses, and one of gazes for each pose, cut at the ranges."""

    def __init__(self, settings: Synthesize) -> None:
        self._head_deg = np.transpose([settings.head_pitch_deg, settings.head_yaw_deg])
        self._gaze_deg = np.transpose([settings.pitch_deg, settings.yaw_deg])

    def head_deg(self, rng: Generator) -> Floats:
        """Draw a head pose. It leaves its range only if no gaze in range could be reached."""
        middle_deg, half_deg = _middle_and_half(self._head_deg)
        head_deg = rng.normal(middle_deg, _HEAD_SD * half_deg).clip(*self._head_deg)
        low_deg, high_deg = self._gaze_deg
        return np.asarray(head_deg.clip(low_deg - _MOST_TURN_DEG, high_deg - _LEAST_TURN_DEG))

    def gaze_deg(self, head_deg: Floats, rng: Generator) -> Floats:
        """Draw a gaze that an eye can reach from this head pose."""
        middle_deg, half_deg = _middle_and_half(self._gaze_deg)
        head_turn_deg = head_deg - self._head_deg.mean(axis=0)
        mean_deg = middle_deg + _GAZE_BIAS * half_deg + _GAZE_WITH_HEAD * head_turn_deg
        gaze_deg = rng.normal(mean_deg, _GAZE_SD * half_deg)
        reached_deg = gaze_deg.clip(head_deg + _LEAST_TURN_DEG, head_deg + _MOST_TURN_DEG)
        return np.asarray(reached_deg.clip(*self._gaze_deg))


def _middle_and_half(range_deg: Floats) -> tuple[Floats, Floats]:
    low_deg, high_deg = range_deg
    return (low_deg + high_deg) / 2, (high_deg - low_deg) / 2
