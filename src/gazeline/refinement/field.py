"""The field of view: where labelled people look. It stands in for the paper's screen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from gazeline.storage.tables import named

_TRIMMED_SHARE = 0.005  # at each end, so that a few wrong labels do not stretch the field

Pair = tuple[float, float]  # (pitch, yaw)


@dataclass(frozen=True)
class Field:
    low_deg: Pair
    high_deg: Pair
    mean_deg: Pair  # Eq. 1

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        true_deg = table.select(named("true_")).drop_nulls().to_numpy()
        low_deg, high_deg = np.quantile(true_deg, [_TRIMMED_SHARE, 1 - _TRIMMED_SHARE], axis=0)
        return cls(*(tuple(pair.tolist()) for pair in (low_deg, high_deg, true_deg.mean(axis=0))))
