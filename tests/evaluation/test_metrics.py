import numpy as np
import polars as pl
import pytest

from gazeline.evaluation.metrics import uncertainty_scores


def test_coverage_on_each_axis_and_the_error_of_the_most_certain():
    errors_deg = np.array([3.0, 10, 1, 4, 2, 99])
    table = pl.DataFrame({"pitch_deg": errors_deg, "true_pitch_deg": [0.0] * 5 + [None]})
    table = table.with_columns(
        person=pl.lit("a"),
        yaw_deg=0.0,
        true_yaw_deg=0.0,
        sigma_pitch_deg=2.0,  # the interval reaches 3.29°
        sigma_yaw_deg=2.0,
        quality=1 / errors_deg,
    )
    scores = uncertainty_scores(table)
    assert scores.pop("coverage_90") == pytest.approx({"pitch": 0.6, "yaw": 1})
    assert scores == pytest.approx({"all_error_deg": 4, "certain_error_deg": 2.5})
