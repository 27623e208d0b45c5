"""Self-Calibration as published: move each history's mean onto the dataset's."""

import polars as pl

from gazeline.refinement.field import Field
from gazeline.refinement.history import mean_of_others
from gazeline.storage.tables import ANGLES


def self_calibrated(field: Field, counted: pl.Expr, prefix: str) -> list[pl.Expr]:
    """Eq. 2, offline, over the `counted` rows. A row with no history stays where it is."""
    return [
        (pl.col(name) - (mean_of_others(pl.col(name), counted) - mean_deg).fill_null(0)).alias(
            prefix + name
        )
        for name, mean_deg in zip(ANGLES, field.mean_deg, strict=True)
    ]
