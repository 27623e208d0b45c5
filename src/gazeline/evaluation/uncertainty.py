"""Whether sigma means what it says. These scores pool all eyes that have truth."""

import math
from typing import Any

import polars as pl

from gazeline.evaluation.scores import row_errors
from gazeline.evaluation.steps import INITIAL
from gazeline.geometry.angles import Floats
from gazeline.models.estimate import SIGMAS_FOR_COVERAGE
from gazeline.storage.tables.columns import named

_KEPT_SHARE = 0.8


def uncertainty_scores(predictions: pl.DataFrame) -> dict[str, Any]:
    """The 90% interval's coverage, and the error with and without the least certain fifth."""
    labelled = predictions.drop_nulls(named("true_"))
    covered = {
        axis: (pl.col(f"{axis}_deg") - pl.col(f"true_{axis}_deg")).abs()
        <= SIGMAS_FOR_COVERAGE * pl.col(f"sigma_{axis}_deg")
        for axis in ("pitch", "yaw")
    }
    errors_deg = errors_by_quality_deg(labelled)
    return {
        "coverage_90": labelled.select(**covered).mean().row(0, named=True),
        "all_error_deg": float(errors_deg.mean()),
        "certain_error_deg": float(errors_deg[: math.ceil(_KEPT_SHARE * len(errors_deg))].mean()),
    }


def errors_by_quality_deg(predictions: pl.DataFrame) -> Floats:
    """Each eye's error, the most certain first."""
    ranked = predictions.sort("quality", descending=True, maintain_order=True)
    return row_errors(ranked, INITIAL)["initial"].to_numpy()
