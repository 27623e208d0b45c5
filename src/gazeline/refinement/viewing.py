"""Simulated viewing of a screen, on which the shipped transform is trained."""

import numpy as np

from gazeline.geometry.angles import Floats

_LENGTHS = (20, 300, 2000, 12_000)  # each range is as likely as the next, and the last twice
_GRID_CHANCE = 0.1


def simulated_path(rng: np.random.Generator) -> Floats:
    """(N, 2) fixations of one made-up viewer, from -1 to 1 across the screen."""
    length = round(np.exp(np.interp(rng.uniform(0, 4), [0, 1, 2, 4], np.log(_LENGTHS))))
    if rng.uniform() < _GRID_CHANCE:
        steps = rng.integers(2, 7, 2)
        return np.asarray((2 * rng.integers(0, steps + 1, (length, 2)) / steps - 1) * 0.95)

    # Interest gathers at the centre, more for some viewers and tasks than for others.
    spread = np.exp(rng.uniform(np.log(0.3), np.log(0.9)) + rng.normal(0, 0.08, 2))
    points = rng.normal(rng.normal(0, 0.03, 2), spread, (4 * length + 50, 2))
    anywhere = rng.uniform(size=len(points)) < rng.uniform() ** 3
    points[anywhere] = rng.uniform(-1, 1, (anywhere.sum(), 2))
    # Little of interest lies at the very edge, so the density fades before it.
    edge = 1 - rng.uniform(0, 0.3) * rng.uniform(size=points.shape)
    points = points[(np.abs(points) < edge).all(1)][:length]
    if rng.uniform() < 0.5:
        return points  # as a shuffled history is

    # Most saccades are short: within each scene, visit the points along one direction.
    scenes = np.arange(len(points)) // rng.integers(4, 30)
    along = (points * rng.normal(size=(scenes[-1] + 1, 2))[scenes]).sum(1)
    return points[np.lexsort((along, scenes))]
