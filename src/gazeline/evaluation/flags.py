"""Flag the people whose data is far worse than that of the rest.

A figure must be worse than the median by enough to matter. Up to a greater limit, it must also be
an outlier, since cohorts differ in how much their people do. The spread is taken from the better
half of the people, so that several bad recordings do not hide one another.
"""

from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from gazeline.geometry.angles import Floats

_MIN_PEOPLE = 3  # of two, either may be the odd one
_FALSE_ALARM_RATE = 0.01  # for each figure of a whole cohort, whatever its size
_QUARTILE_Z = NormalDist().inv_cdf(0.75)

# Below the first of each pair nobody is flagged, and above the second everybody is.
_RATIO_LIMITS = (2.5, 4.0)
_LOSS_EXCESS_LIMITS_PERCENT = (20.0, 40.0)

_MIN_ACCURACY_EXCESS_DEG = 0.5
_MIN_PRECISION_EXCESS_DEG = 0.2
_PX_PER_DEG = 40.0  # at a desktop monitor; it sets the least excess where the geometry is unknown
_TINY = 1e-9  # keeps the logarithm of a perfect figure finite


def flag_people(people: pl.DataFrame, unit: str) -> pl.Series:
    """Return each person's list of flags, from the figures that `measure_quality` gives them."""
    has_gaze = people["data_loss_percent"].to_numpy() < 100
    per_deg = 1.0 if unit == "deg" else _PX_PER_DEG

    def figure(name: str) -> Floats:
        return np.where(has_gaze, people[name].to_numpy(), np.nan)

    def is_imprecise(name: str) -> NDArray[np.bool_]:
        return _is_many_times(figure(name), _MIN_PRECISION_EXCESS_DEG * per_deg)

    saw_no_target = ((people["shown_targets"] > 0) & (people["seen_targets"] == 0)).to_numpy()
    accuracy = figure(f"accuracy_{unit}")
    cases = {
        "no gaze": ~has_gaze,
        "no gaze on any target": has_gaze & saw_no_target,
        "poor accuracy": _is_many_times(accuracy, _MIN_ACCURACY_EXCESS_DEG * per_deg),
        "poor precision": is_imprecise(f"rms_s2s_{unit}") | is_imprecise(f"sd_{unit}"),
        "high data loss": _is_far_above(figure("data_loss_percent"), _LOSS_EXCESS_LIMITS_PERCENT),
        "low rate": _is_many_times(1 / np.maximum(figure("effective_rate_hz"), _TINY), 0),
    }
    flags = [
        [flag for flag, is_flagged in cases.items() if is_flagged[row]]
        for row in range(len(people))
    ]
    return pl.Series(flags, dtype=pl.List(pl.String))


def _is_many_times(values: Floats, min_excess: float) -> NDArray[np.bool_]:
    """Select the outliers on a log scale, on which people's errors are about symmetric."""
    is_outlier = _is_far_above(np.log(np.maximum(values, _TINY)), np.log(_RATIO_LIMITS))
    if not is_outlier.any():
        return is_outlier
    return is_outlier & (values > np.nanmedian(values) + min_excess)


def _is_far_above(values: Floats, excess_limits: ArrayLike) -> NDArray[np.bool_]:
    """Select the values that exceed the median by more than chance allows, within the limits."""
    count = int(np.isfinite(values).sum())
    if count < _MIN_PEOPLE:
        return np.zeros(len(values), bool)
    quartile, median = np.nanquantile(values, [0.25, 0.5])
    robust_sd = (median - quartile) / _QUARTILE_Z
    by_chance = robust_sd * NormalDist().inv_cdf(1 - _FALSE_ALARM_RATE / count)
    return np.asarray(values - median > np.clip(by_chance, *np.asarray(excess_limits)))
