"""Find the field of view: the screen or, without one, the range in which people look."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gazeline.geometry.angles import Floats, wrap_deg
from gazeline.refinement.gaze_log import Flags, Samples, Unit, take_rows
from gazeline.refinement.state import Pair, Saved
from gazeline.storage.samples.rows import subsample

TINY = 1e-9  # stands in for a size or a deviation of zero, which could not be divided by
MAX_QUANTILE_SAMPLES = 5000  # more would take time, and change next to nothing

_TRIMMED_SHARE = 0.005  # at each end, so that a few wrong labels do not stretch the field


class FieldOfView(Saved):
    """The field of view is a box of gaze points. It stands for the paper's screen."""

    unit: Unit
    low: Pair
    high: Pair
    mean: Pair  # where people look on average, which is the paper's Eq. 1

    @property
    def size(self) -> Floats:
        """Return the box's extent on each axis."""
        return np.maximum(self.high - self.low, TINY)

    def contains(self, points: Floats) -> Flags:
        """Return whether each of (N, 2) points is inside the box."""
        return np.asarray(((points >= self.low) & (points <= self.high)).all(-1))

    def unwrap(self, points: Floats) -> Floats:
        """Bring each yaw within half a turn of the field's mean."""
        return unwrap(points, self.mean, self.unit)

    def to_screen(self, points: Floats) -> Floats:
        """Convert (N, 2) points to screen points: x right and y down, from -1 to 1 in the field."""
        centred = 2 * (points - self.low) / self.size - 1
        if self.unit == "deg":
            return -centred[:, ::-1]  # pitch comes first and points up, and yaw points left
        return centred

    def from_screen(self, points: Floats) -> Floats:
        """Convert (N, 2) screen points back to the field's unit."""
        if self.unit == "deg":
            points = -points[:, ::-1]
        return self.low + (points + 1) / 2 * self.size


ALL_DIRECTIONS = FieldOfView(
    unit="deg", low=np.array([-90, -180]), high=np.array([90, 180]), mean=np.zeros(2)
)


@dataclass(frozen=True)
class GazeRange:
    """A gaze range says where one person's points lie. Each array has a value for each axis."""

    count: int  # of the rows that may be fitted on
    mean: Floats  # of the same rows
    low: Floats
    high: Floats
    sd: Floats


def gaze_range(points: Floats, kept: Flags, fits: Flags, unit: Unit) -> GazeRange | None:
    """Describe the `kept` of (N, 2) points, or return None if none of them may be fitted on."""
    kept = kept & np.isfinite(points).all(1)
    if not (kept & fits).any():
        return None
    points, fits = unwrap_about_mean(take_rows(points, np.flatnonzero(kept)), unit), fits[kept]
    mean = points.mean(0, where=fits[:, None])
    some = take_rows(points, subsample(np.arange(len(points)), MAX_QUANTILE_SAMPLES))
    low, high = np.quantile(some, [_TRIMMED_SHARE, 1 - _TRIMMED_SHARE], axis=0)
    return GazeRange(int(fits.sum()), mean, low, high, points.std(0) + TINY)


def true_range(samples: Samples, unit: Unit) -> GazeRange | None:
    """Describe where a person really looked, apart from their calibration and invalid rows."""
    kept = samples.usable if samples.usable.any() else samples.valid
    return gaze_range(samples.truth, kept & ~samples.calibrates, samples.fits, unit)


def field_of(ranges: Sequence[GazeRange], unit: Unit) -> FieldOfView:
    """Return the field that nearly everyone keeps to, with the mean of all their samples."""
    means = np.array([person.mean for person in ranges])
    turns = unwrap_about_mean(means, unit) - means
    lows = np.array([person.low for person in ranges]) + turns
    highs = np.array([person.high for person in ranges]) + turns
    counts = np.array([person.count for person in ranges], float)
    return FieldOfView(
        unit=unit,
        low=np.quantile(lows, 0.1, axis=0),
        high=np.quantile(highs, 0.9, axis=0),
        mean=np.average(means + turns, axis=0, weights=counts),
    )


def screen_field(screen_px: Floats | None) -> FieldOfView:
    """Return a screen whose centre is the mean gaze. With no size, it is each row's own screen."""
    if screen_px is None:
        return FieldOfView(unit="screen", low=np.zeros(2), high=np.ones(2), mean=np.full(2, 0.5))
    return FieldOfView(unit="px", low=np.zeros(2), high=screen_px, mean=screen_px / 2)


def unwrap(points: Floats, near: Floats, unit: Unit) -> Floats:
    """Bring the yaw of (..., 2) points within half a turn of `near`'s, so that means make sense."""
    if unit != "deg":
        return points
    yaw_deg = wrap_deg(points[..., 1], near[..., 1])
    points = points.astype(float)  # a copy, in the same layout
    points[..., 1] = yaw_deg
    return points


def unwrap_about_mean(points: Floats, unit: Unit) -> Floats:
    """Bring the yaw of (N, 2) points within half a turn of their own circular mean."""
    if unit != "deg" or not (np.abs(points[:, 1]) > 90).any():
        return points
    directions = np.exp(1j * np.radians(points[:, 1]))
    mean_yaw_deg = np.degrees(np.angle(np.nansum(directions)))
    return unwrap(points, np.array([0, mean_yaw_deg]), unit)
