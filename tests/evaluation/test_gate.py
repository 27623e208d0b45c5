import polars as pl
import pytest
from support import gaze_log

from gazeline.evaluation.gate import COLUMNS, judge


def model(miss_deg, people=4):
    return gaze_log(people).with_columns(
        pitch_deg=pl.col("true_pitch_deg") + miss_deg,
        yaw_deg="true_yaw_deg",
        mean_pitch_deg=-8.0,
        mean_yaw_deg=0.0,
    )


@pytest.mark.parametrize(("miss_deg", "promoted"), [(2, True), (20, False)])
def test_the_first_model_must_beat_the_mean(miss_deg, promoted):
    assert judge(model(miss_deg), None, 0.1)["promoted"] == promoted


@pytest.mark.parametrize(("miss_deg", "promoted"), [(1, True), (2.09, True), (2.11, False)])
def test_a_later_one_may_be_worse_by_the_tolerance(miss_deg, promoted):
    verdict = judge(model(miss_deg), model(2).select(COLUMNS).reverse(), 0.1)
    assert (verdict["promoted"], verdict["champion_error_deg"]) == (promoted, pytest.approx(2))


@pytest.mark.parametrize(("known_deg", "newcomer_deg", "promoted"), [(1, 9, True), (2.3, 0, False)])
def test_a_hard_or_easy_newcomer_decides_nothing(known_deg, newcomer_deg, promoted):
    miss_deg = pl.when(person="p4").then(newcomer_deg).otherwise(known_deg)
    verdict = judge(model(miss_deg, people=5), model(2).select(COLUMNS), 0.1)
    assert (verdict["promoted"], verdict["shared_samples"]) == (promoted, 1600)


def test_mended_labels_count_for_both_and_strangers_are_not_compared():
    relabelled = model(0).with_columns(pl.col("true_pitch_deg") + 2)
    assert judge(relabelled, model(2), 0.1)["champion_error_deg"] == pytest.approx(0)
    verdict = judge(model(1), model(5).with_columns(pl.col("person") + "x"), 0.1)
    assert (verdict["promoted"], verdict["reason"][:20]) == (False, "it shares no labelle")
