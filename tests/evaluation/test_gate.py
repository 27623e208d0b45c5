import polars as pl
import pytest
from support import predictions_that_err as model

from gazeline.evaluation.gate import Champion, judge, recorded_predictions


def champion(initial_deg, refined_deg=1.0, version=1, people=4):
    recorded = recorded_predictions(model(initial_deg, refined_deg, people)).reverse()
    return Champion(version, recorded, {"initial": initial_deg, "refined": refined_deg})


def of_format_1(champion):
    kept = champion.predictions.drop("^(true|refined)_.*$")
    return Champion(champion.version, kept, champion.error_deg)


@pytest.mark.parametrize(("error_deg", "promoted"), [(2, True), (20, False)])
def test_the_first_model_must_beat_the_mean(error_deg, promoted):
    assert judge(model(error_deg), [], 0.1)["promoted"] == promoted


@pytest.mark.parametrize("stored", [lambda champion: champion, of_format_1])
@pytest.mark.parametrize(
    ("initial_deg", "refined_deg", "promoted"),
    [(1, 1, True), (2.09, 1.09, True), (2.11, 1, False), (2, 1.11, False)],
)
def test_a_later_one_may_be_worse_by_the_tolerance_before_and_after_refinement(
    initial_deg, refined_deg, promoted, stored
):
    decision = judge(model(initial_deg, refined_deg), [stored(champion(2))], 0.1)
    assert (decision["promoted"], decision["needs_review"]) == (promoted, False)
    assert decision["champion_error_deg"] == pytest.approx(2)


def test_the_interval_is_of_the_paired_differences():
    by_person = pl.col("person").str.slice(1).cast(pl.Float64)
    theirs = Champion(1, recorded_predictions(model(by_person + 1)), {})
    (comparison,) = judge(model(by_person + 0.5), [theirs], 0.1)["comparisons"]
    assert comparison["steps"]["initial"]["interval_95"] == pytest.approx([-0.5, -0.5])


@pytest.mark.parametrize(("known_deg", "newcomer_deg", "promoted"), [(1, 9, True), (2.3, 0, False)])
def test_a_hard_or_easy_newcomer_decides_nothing(known_deg, newcomer_deg, promoted):
    error_deg = pl.when(person="p4").then(newcomer_deg).otherwise(known_deg)
    decision = judge(model(error_deg, people=5), [champion(2)], 0.1)
    assert (decision["promoted"], decision["shared_samples"]) == (promoted, 1600)


@pytest.mark.parametrize("stored", [lambda champion: champion, of_format_1])
def test_a_person_decides_where_labels_have_changed(stored):
    corrupt = model(1).with_columns(pl.col("^.*pitch_deg$") + 12)
    decision = judge(corrupt, [stored(champion(2))], 0.1)
    assert (decision["promoted"], decision["needs_review"]) == (False, True)
    assert "labels" in decision["reason"]


@pytest.mark.parametrize(("people", "promoted"), [(1, False), (2, False), (3, True)])
def test_most_of_the_champions_samples_must_be_shared(people, promoted):
    decision = judge(model(1, people=people), [champion(2)], 0.1)
    assert (decision["promoted"], decision["needs_review"]) == (promoted, not promoted)


def test_a_better_former_champion_stays_the_measure_until_it_is_beaten():
    champions = [champion(2.08, version=2), champion(2, version=1)]
    refused = judge(model(2.16), champions, 0.1)
    assert not refused["promoted"]
    assert "the former champion, version 1, by 2.00°" in refused["reason"]
    assert judge(model(2.05), champions, 0.1)["better_champions"] == [1]
    assert judge(model(1.9, 0.9), champions, 0.1)["better_champions"] == []


def test_a_former_champion_of_other_labels_is_passed_over():
    former = champion(1)
    relabelled = former.predictions.with_columns(pl.col("true_pitch_deg") + 1)
    champions = [champion(2, version=2), Champion(1, relabelled, former.error_deg)]
    assert judge(model(2), champions, 0.1)["promoted"]
