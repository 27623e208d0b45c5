import numpy as np
import polars as pl
import pytest
from support import gaze_log

from gazeline.evaluation.metrics import compare_models, uncertainty_scores


def off_by(pitch_deg):
    """Each person errs by their number, and by `pitch_deg` more."""
    person_deg = pl.col("person").str.slice(1).cast(pl.Float64)
    return gaze_log(frames=5).with_columns(
        pitch_deg=pl.col("true_pitch_deg") + person_deg + pitch_deg, yaw_deg="true_yaw_deg"
    )


def test_differences_are_paired_by_person_and_models_come_in_the_papers_order():
    result = compare_models("hgn", off_by(1), {"mine:Net": off_by(5), "baseline": off_by(2)})
    assert (result["against"], list(result["models"])) == (
        "baseline",
        ["baseline", "hgn", "mine:Net"],
    )
    hgn = result["models"]["hgn"]
    assert hgn["error_deg"] == pytest.approx(4.5)
    assert hgn["interval_95"] == pytest.approx([4.5 - 1.6, 4.5 + 1.6], abs=0.15)
    assert [hgn["difference_deg"], *hgn["difference_interval_95"]] == pytest.approx([-1] * 3)


def test_without_a_baseline_the_workspaces_model_is_the_reference():
    result = compare_models("hgn", off_by(1), {"mtl": off_by(3)})
    assert result["against"] == "hgn"
    assert result["models"]["mtl"]["difference_deg"] == pytest.approx(2)


def test_a_model_differs_from_itself_by_exactly_nothing():
    table = pl.concat([gaze_log(people=4, frames=500, seed=seed) for seed in range(8)])
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    model = compare_models("hgn", shuffled, {"mtl": shuffled})["models"]["mtl"]
    assert model["difference_interval_95"] == [0, 0]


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
