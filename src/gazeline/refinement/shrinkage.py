"""The default correction: self-calibration only as far as labelled people show that it is right.

A history's mean strays from the dataset's for two reasons: the person really looked elsewhere, or
the estimator is biased for them. The bias's share of that variance is the share that is removed.
"""

from dataclasses import dataclass
from typing import Self

import polars as pl

from gazeline.refinement.field import Field, Pair
from gazeline.refinement.history import HISTORY, count_others, mean_of_others
from gazeline.storage.settings import Calibrate
from gazeline.storage.tables import ANGLES, named


@dataclass(frozen=True)
class Reference:
    """What labelled people say about an estimator in one set-up."""

    field: Field
    bias_share: Pair
    spread_deg: Pair  # the deviation of a typical history's predictions

    @classmethod
    def fit(cls, labelled: pl.DataFrame, predicted: pl.DataFrame) -> Self:
        """`labelled` needs only truth; `predicted` has people that the estimator never saw."""
        field = Field.of(labelled)
        labelled = labelled.drop_nulls(named("true_"))
        predicted = predicted.drop_nulls(named("true_"))
        bias_shares, spreads_deg = [], []
        for name, mean_deg in zip(ANGLES, field.mean_deg, strict=True):
            angle, truth = pl.col(name), pl.col(f"true_{name}")
            real = _per_history(labelled, (truth.mean() - mean_deg) ** 2).mean().item()
            bias = _per_history(predicted, (angle - truth).mean() ** 2).mean().item()
            bias_shares.append(bias / (bias + real) if bias else 0.0)
            spreads_deg.append(_per_history(predicted, angle.std(ddof=0)).median().item())
        return cls(field, (bias_shares[0], bias_shares[1]), (spreads_deg[0], spreads_deg[1]))


def with_default_correction(
    table: pl.DataFrame, reference: Reference, settings: Calibrate
) -> pl.DataFrame:
    """Add `refined_…` and `corrected` to a table with `valid`, and say in `note` why not."""
    valid = pl.col("valid")
    pitch_spread, yaw_spread = (pl.col(name).std(ddof=0).over(HISTORY) for name in ANGLES)
    usual_area = reference.spread_deg[0] * reference.spread_deg[1]
    held_back = (
        pl.when(count_others(valid) < settings.min_history)
        .then(pl.lit("not corrected: too few trusted samples of this eye"))
        .when(pitch_spread * yaw_spread < settings.min_spread_ratio**2 * usual_area)
        .then(pl.lit("not corrected: this eye covers much less of the field than others do"))
    )
    table = table.with_columns(
        corrected=held_back.is_null(),
        note=pl.concat_str("note", held_back, separator="; ", ignore_nulls=True).replace("", None),
    )
    axes = zip(ANGLES, reference.field.mean_deg, reference.bias_share, strict=True)
    return table.with_columns(
        pl.when("corrected")
        .then(pl.col(name) - share * (mean_of_others(pl.col(name), valid) - mean_deg))
        .otherwise(name)
        .alias(f"refined_{name}")
        for name, mean_deg, share in axes
    )


def _per_history(table: pl.DataFrame, statistic: pl.Expr) -> pl.DataFrame:
    return table.group_by(HISTORY, maintain_order=True).agg(statistic).drop(HISTORY)
