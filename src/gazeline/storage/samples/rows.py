"""Choose among numbered rows. This is apart from `store`, so that its users need no pyarrow."""

import numpy as np
from numpy.typing import NDArray

type Rows = NDArray[np.intp]  # the numbers of samples in a store, or of rows in a table


def subsample(rows: Rows, limit: int) -> Rows:
    """Return `rows` or, if there are over `limit`, that many in order, by a fixed random draw."""
    if len(rows) <= limit:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, limit, replace=False))


def in_batches(rows: Rows, size: int) -> list[Rows]:
    """Cut `rows` into consecutive batches of `size`, of which the last may be smaller."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]
