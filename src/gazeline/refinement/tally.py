"""Sums over histories. Offline a history is all of a person's rows, and online those so far."""

from dataclasses import dataclass

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.arrays import Array, Saved
from gazeline.refinement.gaze_log import Codes, Flags
from gazeline.storage.samples.store import Rows


class RunningSums(Saved):
    """Online, it carries its sums from call to call, so rows may come in batches of any size."""

    online: bool
    sums: dict[str, Array] = {}  # noqa: RUF012, since pydantic copies it

    def add(self, name: str, keys: Codes, values: Floats) -> Floats:
        """For each of (N, F) rows, the sum over its history with the same key, itself included."""
        if not self.online:
            groups = np.unique(keys, return_inverse=True)[1]
            return group_sums(groups, values)[groups]
        sums = np.empty_like(values)
        for rows in grouped(keys):
            label, part = f"{name} {keys[rows[0]]}", values[rows]
            part[0] += self.sums.get(label, 0)
            sums[rows] = part.cumsum(0)
            self.sums[label] = sums[rows[-1]].copy()
        return sums

    def condense(self, keys: Codes, values: Floats) -> tuple[Codes, Floats, Rows | slice]:
        """Offline, one row will do for all rows of a key. The last part is the way back."""
        if self.online:
            return keys, values, slice(None)
        keys, groups = np.unique(keys, return_inverse=True)
        return keys, group_sums(groups, values), groups


@dataclass(frozen=True)
class Moments:
    """Sums of `powers`, read as statistics. A history with no rows has a mean of 0."""

    sums: Floats

    @property
    def count(self) -> Floats:
        return self.sums[:, :1]

    @property
    def mean(self) -> Floats:
        return self.sums[:, 1:3] / np.maximum(self.count, 1)

    @property
    def variance(self) -> Floats:
        return np.asarray(
            np.maximum(self.sums[:, 3:] / np.maximum(self.count, 1) - self.mean**2, 0)
        )


def powers(points: Floats, counted: Flags) -> Floats:
    """(N, 5): one, the point and its square, or zeros for a row that is not counted."""
    points = np.where(counted[:, None], points, 0)
    return np.hstack([counted[:, None], points, points**2])


def group_sums(groups: Codes, values: Floats) -> Floats:
    """(G, F) sums of (N, F) values, in groups that count from 0."""
    return np.column_stack([np.bincount(groups, column) for column in values.T]).astype(float)


def grouped(keys: Codes) -> list[Rows]:
    """The rows of each key, in order."""
    if len(keys) == 1:
        return [np.zeros(1, np.intp)]
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
