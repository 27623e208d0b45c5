"""The Validity Module: which predictions may shape a person's correction."""

import polars as pl

from gazeline.refinement.field import Field
from gazeline.refinement.history import mean_of_others
from gazeline.storage.tables import ANGLES, FRAME


def with_validity(
    table: pl.DataFrame, field: Field, sigmas: float, margin_deg: float
) -> pl.DataFrame:
    """Add `valid` and `note`.

    An eye passes inside the field, or within `sigmas` deviations of the rest of its history on
    both axes. A frame is valid only if all its eyes pass, since a blink shuts both.
    """
    in_field, near_mean = [], []
    for name, low_deg, high_deg in zip(ANGLES, field.low_deg, field.high_deg, strict=True):
        angle = pl.col(name)
        mean = mean_of_others(angle, angle.is_not_null())
        variance = mean_of_others(angle**2, angle.is_not_null()) - mean**2
        in_field.append(angle.is_between(low_deg - margin_deg, high_deg + margin_deg))
        near_mean.append((angle - mean) ** 2 < sigmas**2 * variance)
    passes = (pl.all_horizontal(in_field) | pl.all_horizontal(near_mean)).fill_null(False)

    eye_passes, frame_passes = pl.col("valid"), pl.col("valid").all().over(FRAME)
    return table.with_columns(valid=passes).with_columns(
        valid=frame_passes,
        note=pl.when(~eye_passes)
        .then(pl.lit("outside the field of view, and far from this eye's other samples"))
        .when(~frame_passes)
        .then(pl.lit("the other eye of this frame is not trusted")),
    )
