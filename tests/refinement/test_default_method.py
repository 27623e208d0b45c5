import itertools

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import gaze_log

from gazeline.evaluation.scores import mean_over_people, row_errors
from gazeline.geometry.angles import wrap_deg
from gazeline.refinement.job import RefinementJob
from gazeline.refinement.outcome import with_points
from gazeline.refinement.refine import refine
from gazeline.refinement.refiner import Method
from gazeline.storage.tables.columns import ANGLES, named, quantities_in
from gazeline.storage.tables.logs import read_table

YAW, TRUE_YAW, FIRST = pl.col("yaw_deg"), pl.col("true_yaw_deg"), pl.col("person") == "p0"


def others(people=12):
    return gaze_log(people, seed=2).with_columns(person="other " + pl.col("person"))


def errors(table):
    steps, quantities = {"initial": "", "refined": "refined_"}, quantities_in(table.columns, "")[0]
    return tuple(mean_over_people(row_errors(table, steps, quantities)).values())


def assert_held(table, note):
    assert_array_equal(table.select(named("refined_")), table.select(ANGLES))
    assert table["note"].str.contains(note).fill_null(False).all()


@pytest.mark.parametrize("reference", [None, others(), others().drop(ANGLES)])
def test_each_eyes_bias_is_removed_when_people_look_alike(reference):
    before, after = errors(refine(gaze_log(12), reference).table)
    assert before > 3
    assert after < 1.1


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("people", [2, 3, 6, 30])
def test_error_does_not_rise_when_people_really_look_elsewhere(people, online):
    logs = (gaze_log(people, bias_deg=1.5, habit_deg=6, seed=seed) for seed in range(60 // people))
    before, after = np.mean([errors(refine(log, online=online).table) for log in logs], 0)
    assert after < (1.01 if people <= 3 else 1) * before


def test_a_squeezed_history_is_widened_only_if_labelled_people_are_squeezed_too():
    factor = 0.75 + pl.col("person").str.slice(1).cast(float) / 30
    table = gaze_log(15, bias_deg=0, noise_deg=0.2)
    squeezed = table.with_columns(YAW * factor)
    before, after = errors(refine(squeezed).table)
    assert after < 0.85 * before
    before, after = errors(refine(squeezed.with_columns(TRUE_YAW * factor)).table)
    assert after < 1.03 * before


@pytest.mark.parametrize("drifts", ["yaw_deg", "^(true_)?yaw_deg$"])
def test_sessions_are_corrected_apart_only_where_it_is_the_bias_that_changes(rng, drifts):
    table = gaze_log(10, 1000).with_columns(session=(pl.col("time_s") // 25).cast(pl.String))
    cell = table.select(pl.struct("person", "session").rank("dense") - 1).to_series()
    table = table.with_columns(pl.col(drifts) + rng.normal(0, 3, 40)[cell])
    apart, together = (errors(refine(each).table)[1] for each in (table, table.drop("session")))
    assert apart < (0.5 if drifts == "yaw_deg" else 1.05) * together


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda log: log.filter(pl.col("time_s") < 1), "too few trusted samples"),
        (lambda log: log.filter(pl.col("true_pitch_deg") > -8, TRUE_YAW > 0), "only a part"),
        (lambda log: log.with_columns(YAW / 5), "spreads much more or less"),
        (lambda log: log.with_columns(YAW + 25), "too far"),
    ],
)
def test_an_unlike_history_is_held_back(change, note):
    log = gaze_log(12, 600)
    result = refine(pl.concat([change(log.filter(FIRST)), log.remove(FIRST)]))
    assert_held(result.table.filter(FIRST), note)
    assert note in result.people["reason"][0]
    assert result.people.select("corrected_rows", "shift_yaw_deg").row(0) == (0, 0)
    assert (result.people["reason"][1:] == "corrected").all()


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize(
    ("table", "why"),
    [
        (gaze_log(12).with_columns(pl.col("pitch_deg") + 9), "centred elsewhere"),
        (gaze_log(12).with_columns(YAW * 1.6), "spreads differently"),
        (gaze_log(30, habit_deg=9, seed=3), "different places"),
    ],
)
def test_an_unlike_cohort_is_held_back(table, why, online):
    result = refine(table, others(30), online=online)
    assert_held(result.table, "the whole cohort")
    assert any(why in remark for remark in result.remarks)


def test_three_labelled_people_who_happen_to_be_alike_hold_no_cohort_back():
    number = pl.col("person").str.slice(1).cast(int)
    table = gaze_log(9, 100, bias_deg=0)
    pitch_bias_deg = number.replace_strict(range(9), [-1, 0, 1, -2, 2, 5, 6, 8, 12])
    yaw_gain = number.replace_strict(range(9), [1.0, 1, 1, 0.9, 1.1, 1.35, 1.4, 1.6, 1.9])
    table = table.with_columns(pl.col("pitch_deg") + pitch_bias_deg, YAW * yaw_gain)
    job = RefinementJob(table.filter(number >= 3), table.filter(number < 3))
    assert job.references.of(None, online=False).cohort_mismatch == ""


def test_lost_wild_and_unsure_rows_come_back_untrusted_and_shape_nothing():
    row = pl.int_range(pl.len())
    table = gaze_log(6).with_columns(sigma_pitch_deg=1.0, sigma_yaw_deg=1.0 + 9 * (row == 1))
    table = table.with_columns(
        yaw_deg=pl.when(row == 2).then(170).when(row != 0).then(YAW),
        valid=row != 3,
        note=pl.when(row.is_in([3, 4])).then(pl.lit("sneezed")),
    )
    result = refine(table).table
    assert result["note"][:6].to_list() == [
        "no prediction",
        "far less certain than usual, as in a blink",
        "far outside the field of view",
        "sneezed",
        "sneezed",
        None,
    ]
    assert result["valid"].to_list() == [False] * 4 + [True] * (len(table) - 4)
    assert result["refined_yaw_deg"].is_null().arg_true().to_list() == [0]
    mine = slice(4, 400)
    assert_allclose(
        result["refined_yaw_deg"][mine], refine(table[4:]).table["refined_yaw_deg"][:396]
    )
    assert refine(result).table["note"].equals(result["note"])


@pytest.mark.parametrize("method", ["default", "paper"])
def test_yaw_may_cross_180(method):
    table = gaze_log(6)
    turned = table.with_columns(
        pl.Series(name, wrap_deg(table[name].to_numpy() + 177))
        for name in ("yaw_deg", "true_yaw_deg")
    )
    ahead, behind = (
        refine(each, method=method).table["refined_yaw_deg"] for each in (table, turned)
    )
    assert behind.abs().max() <= 180
    assert_allclose(wrap_deg(behind.to_numpy() - 177), ahead, atol=0.01)


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("online", [False, True])
def test_odd_histories_give_finite_values(rng, method, online):
    for seed in range(8):
        table = gaze_log(rng.integers(2, 6), rng.choice([3, 4, 30]), seed=seed)
        constant = rng.choice(["^.*_deg$", "^.*yaw_deg$", "^true_.*$", "yaw_deg"])
        table = table.with_columns(pl.col(constant) * 0 + 2).sample(fraction=0.8, seed=seed)
        result = refine(table, method=method, online=online).table
        assert np.isfinite(result.select(named("refined_"))).all()


@pytest.mark.parametrize(
    ("name", "bar"),
    [("mpiigaze-eye", 4.78), ("mpiifacegaze-face", 3.82), ("webcam-fixations", 160)],
)
def test_real_trackers_gain_and_a_quadrant_is_not_harmed(shared, name, bar):
    table = read_table(shared / f"predictions/{name}.csv")
    assert errors(refine(table).table)[1] <= bar

    truth = pl.col("^true_.*$")
    sides = table.select((truth > truth.median().over("person")).name.prefix("past ")).to_numpy()
    job, results = RefinementJob(table), []
    quadrants = itertools.cycle(itertools.product([False, True], repeat=2))
    for person, quadrant in zip(job.log.people[:16], quadrants, strict=False):
        rows = np.flatnonzero((table["person"] == person).to_numpy() & (sides == quadrant).all(1))
        outcome = job.refiner(person, Method(), online=False).refine(job.log.samples[rows], None)
        results.append(errors(with_points(table[rows], "refined_", job.quantities, outcome)))
    before, after = np.mean(results, 0)
    assert after <= 1.1 * before


def test_names_decide_nothing_however_many_people_there_are():
    table = gaze_log(210, 30).filter(eye="left")
    # The last people by name look elsewhere. Then they become the first.
    number = pl.col("person").str.slice(1).cast(int)
    table = table.with_columns(pl.col("^(true_)?yaw_deg$") + 9 * (number >= 150))
    results = [
        refine(table.with_columns(person=names.cast(str))).table["refined_yaw_deg"]
        for names in (1000 + number, 9000 - number)
    ]
    assert_array_equal(*results)
