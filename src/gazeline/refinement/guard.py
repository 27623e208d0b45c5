"""The default method uses the person transform only where labelled people show that it helps."""

import polars as pl

from gazeline.geometry.angles import angular_error_deg
from gazeline.refinement.person_transform import PersonTransform, transformed_deg
from gazeline.storage.tables import named, with_angles


def transform_if_it_helps(
    test: pl.DataFrame, validation: pl.DataFrame, transform: PersonTransform, min_gain: float
) -> pl.DataFrame:
    """Transform `refined_…` if that lowers validation people's error by the share `min_gain`."""
    with_transform_deg = _error_deg(_transform_refined(validation, transform))
    if with_transform_deg < (1 - min_gain) * _error_deg(validation):
        return _transform_refined(test, transform)
    return test


def _transform_refined(table: pl.DataFrame, transform: PersonTransform) -> pl.DataFrame:
    moved_deg = transformed_deg(table, "refined_", transform)
    held_back = ~table["corrected"].to_numpy()
    moved_deg[held_back] = table.select(named("refined_")).to_numpy()[held_back]
    return with_angles(table, "refined_", moved_deg)


def _error_deg(table: pl.DataFrame) -> float:
    table = table.drop_nulls(named("true_"))
    refined_deg, true_deg = (table.select(named(kind)).to_numpy() for kind in ("refined_", "true_"))
    return float(angular_error_deg(refined_deg, true_deg).mean())
