"""The One-Euro filter (Casiez, Roussel and Vogel, CHI 2012): calm at rest, quick in a saccade."""

import math

import numpy as np

from gazeline.inference.reading import Ray

_RESTING_HZ, _HZ_PER_DEG_S, _SPEED_HZ = 1.0, 0.05, 1.0


class OneEuro:
    """For one person. It uses only the past."""

    def __init__(self) -> None:
        self._last: tuple[Ray, float] | None = None
        self._speed_deg_s = np.zeros(2)

    def smooth(self, ray: Ray, time_s: float) -> Ray:
        """The origin lags as the direction does, so that a moving head keeps its target."""
        last, last_s = self._last or (ray, time_s)
        if (step_s := time_s - last_s) > 0:
            move_deg = ray.gaze_deg - last.gaze_deg
            self._speed_deg_s += _share(_SPEED_HZ, step_s) * (move_deg / step_s - self._speed_deg_s)
            share = _share(_RESTING_HZ + _HZ_PER_DEG_S * math.hypot(*self._speed_deg_s), step_s)
            origin_mm = last.origin_mm + share * (ray.origin_mm - last.origin_mm)
            ray = Ray(origin_mm, last.gaze_deg + share * move_deg, ray.sigma_deg)
        self._last = ray, time_s
        return ray


def _share(cutoff_hz: float, step_s: float) -> float:
    return step_s / (step_s + 1 / (2 * math.pi * cutoff_hz))
