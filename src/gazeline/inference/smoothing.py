"""This module smooths gaze with the One-Euro filter (Casiez, Roussel and Vogel, CHI 2012).

It is a low-pass filter whose cutoff rises with speed, so that it steadies a fixation and still
keeps up with a saccade.
"""

import math

import numpy as np

from gazeline.inference.face_gaze import Ray

_MIN_CUTOFF_HZ = 1.0  # at rest; the paper's suggested start
_CUTOFF_HZ_PER_DEG_S = 0.05  # the paper's beta: a saccade of 200°/s raises the cutoff to 11 Hz
_SPEED_CUTOFF_HZ = 1.0  # of the filter on the speed itself, as in the paper


class OneEuroFilter:
    """This filter smooths one person's gaze, and uses only the past."""

    def __init__(self) -> None:
        self._last_ray: Ray | None = None
        self._last_time_s = 0.0
        self._velocity_deg_s = np.zeros(2)

    def smooth(self, ray: Ray, time_s: float) -> Ray:
        """Take the next ray, and return it smoothed.

        The origin lags as much as the direction, so that a moving head keeps its target.
        """
        last, step_s = self._last_ray, time_s - self._last_time_s
        if last is not None and step_s > 0:
            move_deg = ray.gaze_deg - last.gaze_deg
            change_deg_s = move_deg / step_s - self._velocity_deg_s
            self._velocity_deg_s += _smoothing_factor(_SPEED_CUTOFF_HZ, step_s) * change_deg_s
            cutoff_hz = _MIN_CUTOFF_HZ + _CUTOFF_HZ_PER_DEG_S * math.hypot(*self._velocity_deg_s)
            alpha = _smoothing_factor(cutoff_hz, step_s)
            origin_mm = last.origin_mm + alpha * (ray.origin_mm - last.origin_mm)
            ray = Ray(origin_mm, last.gaze_deg + alpha * move_deg, ray.sigma_deg)
        self._last_ray, self._last_time_s = ray, time_s
        return ray


def _smoothing_factor(cutoff_hz: float, step_s: float) -> float:
    """Return the weight of a new sample in an exponential filter with this cutoff."""
    return step_s / (step_s + 1 / (2 * math.pi * cutoff_hz))
