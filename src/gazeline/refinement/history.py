"""A history is all the predictions for one eye of one person: the two eyes err differently."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gazeline.geometry.angles import Floats
from gazeline.storage.store import Rows

HISTORY = ("person", "eye")


def count_others(counted: pl.Expr) -> pl.Expr:
    """For each row, how many other rows of its history are `counted`."""
    return counted.sum().over(HISTORY) - counted.cast(pl.UInt32)


def mean_of_others(value: pl.Expr, counted: pl.Expr) -> pl.Expr:
    """For each row, the mean over the other `counted` rows of its history; null if none."""
    own = value * counted
    others = count_others(counted)
    return pl.when(others > 0).then((own.sum().over(HISTORY) - own) / others)


def histories(table: pl.DataFrame) -> Iterator[tuple[Rows, bool]]:
    """Each history's rows, and whether they have times, in which case they are in time order."""
    numbered = table.with_row_index().sort("session", "time_s", maintain_order=True)
    for history in numbered.sort(HISTORY, maintain_order=True).partition_by(HISTORY):
        yield history["index"].to_numpy().astype(np.intp), not history["time_s"].has_nulls()


def shuffled(points: Floats, rng: np.random.Generator) -> Floats:
    """A random order that owes nothing to the given one, as file names can spell out the truth."""
    return rng.permutation(points[np.lexsort(points.T)])
