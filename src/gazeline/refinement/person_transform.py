"""The Person-specific Transform: a spatial transformer that reads an affine from a history."""

from typing import Any

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import Field
from gazeline.refinement.gaze_log import Flags, Samples
from gazeline.refinement.tally import grouped
from gazeline.storage.samples.store import Rows

# No entry strays further from the identity's, which keeps every affine invertible.
_MIN_POINTS = 2


def moved(points: Floats, affine: Floats) -> Floats:
    return np.asarray(points @ affine[:2] + affine[2])


def transformed(
    points: Floats, samples: Samples, counted: Flags, field: Field, transform: Any
) -> Floats:
    """(N, 2) points, each eye's moved as its `counted` rows call for."""
    points = points.copy()
    for rows in grouped(samples.eye):
        if counted[rows].sum() >= _MIN_POINTS:
            history = field.to_screen(path(points, samples, rows[counted[rows]]))
            on_screen = transform.undistort(field.to_screen(points[rows]), history)
            points[rows] = field.from_screen(on_screen)
    return points


def path(points: Floats, samples: Samples, rows: Rows) -> Floats:
    """Some rows' points in time order or, without times, in Algorithm 1's random order."""
    if np.isfinite(samples.time_s[rows]).all():
        return points[rows[np.lexsort((samples.time_s[rows], samples.session[rows]))]]
    # It owes nothing to the given order, as file names can spell out the truth.
    points = points[rows]
    return np.random.default_rng(0).permutation(points[np.lexsort(points.T)])
