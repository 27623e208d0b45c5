import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import gaze_log, screen_log

from gazeline.errors import GazelineError
from gazeline.evaluation.table import evaluate_table
from gazeline.refinement.refine import refine
from gazeline.storage.tables.columns import ANGLES, PIXELS, named

TRUTH, FIRST = pl.col("^true_.*$"), pl.col("person") == "p0"
METHODS = pytest.mark.parametrize("method", ["default", "paper"])


def error_px(result, table):
    refined_px = result.table.select(named("refined_", PIXELS)).to_numpy()
    return np.hypot(*(refined_px - table.select(named("true_", PIXELS)).to_numpy()).T).mean()


def mean_px(result):
    return result.table.select(named("refined_", PIXELS)).mean().row(0)


def test_the_reference_comes_before_the_tables_truth_and_that_before_the_screen():
    table = screen_log(centre_px=(780, 440))
    others = screen_log(centre_px=(760, 470), seed=1).select(pl.col("person") + "x", TRUTH)
    for given, reference, wanted, words in [
        (table, others, (760, 470), "the reference's people"),
        (table, None, (780, 440), "other labelled people"),
        (screen_log(seed=2).drop(TRUTH), None, (800, 450), "centre of the screen"),
        (table, "cohort", table.select(PIXELS).mean().row(0), "their group"),
    ]:
        result = refine(given, reference, screen_px=(1600, 900))
        assert_allclose(mean_px(result), wanted, atol=12)
        assert words in result.remarks[0]


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (screen_log().drop(TRUTH), {}, "Choose one:\n  --reference TABLE"),
        (screen_log(1), {}, "Choose one"),
        (screen_log(), {"reference": gaze_log()}, "same units: true_x_px and true_y_px"),
        (screen_log().drop("x_px"), {}, "--column x_px=GazeX"),
        (screen_log(), {"fit_on": ("trial", "cross")}, "needs the column trial"),
        (screen_log(), {"fit_on": ("Person", "nobody")}, r"No row has Person=nobody.*'p0'"),
        (screen_log(), {"method": "best"}, "default or paper"),
        (screen_log(), {"screen_px": (0, 900)}, "not a screen's width"),
    ],
)
def test_what_cannot_be_done_is_explained(table, arguments, message):
    with pytest.raises(GazelineError, match=message):
        refine(table, **arguments)


@pytest.mark.parametrize(
    ("people", "arguments", "words"),
    [
        (1, {"reference": "cohort"}, "more people"),
        (4, {"screen_px": (800, 600)}, "--screen had no effect"),
        (4, {"reference": "shipped"}, "--reference had no effect"),
    ],
)
def test_a_reference_that_shows_nothing_leaves_the_values_and_gets_advice(people, arguments, words):
    result = refine(gaze_log(people).drop(TRUTH), **arguments)
    assert_array_equal(result.table.select(named("refined_")), result.table.select(ANGLES))
    assert words in result.remarks[-1]
    assert ("--reference cohort" in result.remarks[0]) == (people > 1)


@METHODS
@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("as_reference", [False, True])
def test_a_persons_own_truth_is_never_read(method, online, as_reference):
    table = gaze_log(7, habit_deg=1)

    def run(truth):
        changed = table.with_columns(pl.when(FIRST).then(truth).otherwise(TRUTH).name.keep())
        result = refine(changed, changed if as_reference else None, method=method, online=online)
        return result.table.filter(FIRST).select(named("refined_"))

    assert_array_equal(run(-2 * TRUTH), run(TRUTH))
    assert_array_equal(run(TRUTH + None), run(TRUTH))


def test_a_cohort_that_clearly_looks_elsewhere_is_not_drawn_to_the_screens_centre():
    table = screen_log()
    result = refine(table.drop(TRUTH), screen_px=(2560, 1440))
    assert_allclose(mean_px(result), table.select(PIXELS).mean().row(0), atol=12)
    assert error_px(result, table) < 70


def test_each_row_may_have_its_own_screen():
    factor = pl.col("person").str.slice(1).cast(float) / 5 + 0.6
    table = screen_log(seed=2).with_columns(screen_width_px=1600, screen_height_px=900)
    table = table.with_columns(pl.col("^.*_px$") * factor)
    assert error_px(refine(table.drop(TRUTH)), table) < 45
    assert error_px(refine(table), table) < 45


@METHODS
@pytest.mark.parametrize("arguments", [{}, {"reference": "cohort"}, {"screen_px": (1600, 900)}])
def test_fitting_on_a_cross_keeps_a_planted_group_difference(method, arguments):
    at_cross, patient = pl.col("time_s") < 2, pl.col("person").str.contains("[02468]$")
    table = screen_log(16).with_columns(trial=pl.when(at_cross).then(0).otherwise(1), group=patient)
    for axis, centre_px, planted_px in (("x", 800, 120), ("y", 450, 0)):
        move_px = pl.when(at_cross).then(centre_px - pl.col(f"true_{axis}_px"))
        table = table.with_columns(
            pl.col(f"^.*{axis}_px$") + move_px.otherwise(planted_px * patient)
        )

    def difference_px(table, column):
        means = table.filter(trial=1).group_by("group").agg(pl.mean(column)).sort("group")
        return means[column].diff()[1]

    given = table.drop(TRUTH) if arguments else table
    result = refine(given, method=method, fit_on=("Trial", "0"), **arguments)
    wanted_px = difference_px(table, "true_x_px")
    assert difference_px(result.table, "refined_x_px") == pytest.approx(wanted_px, rel=0.2)
    assert error_px(result, table) < 50
    assert "Trial=0" in result.remarks[0]
    if arguments:
        erased = refine(given, method=method, **arguments).table
        assert abs(difference_px(erased, "refined_x_px")) < 0.3 * wanted_px


@pytest.mark.parametrize("online", [False, True])
def test_calibration_rows_correct_their_person_with_no_reference_and_are_not_scored(
    tmp_path, online
):
    marked = (pl.col("time_s") < 0.85) & FIRST
    table = gaze_log(2, habit_deg=8, noise_deg=0.2).with_columns(
        pl.col("yaw_deg") * 0.8, calibration=marked
    )
    hidden = table.with_columns(pl.when(marked).then(TRUTH).name.keep())
    result = refine(hidden, online=online)
    assert result.people["reason"].to_list() == [
        "corrected from calibration rows",
        "not corrected: too few other people to compare with",
    ]
    result.table.with_columns(table.select(TRUTH)).write_parquet(tmp_path / "out.parquet")
    first, second = evaluate_table(tmp_path / "out.parquet")["per_person"]
    assert (first["samples"], second["samples"]) == (400 - 18, 400)
    assert first["refined"] < 0.5 < first["initial"] / 4


def test_calibration_at_one_target_gives_an_offset_and_no_gain():
    marked = pl.col("time_s") < 3
    table = gaze_log(1).filter(eye="left").with_columns(calibration=marked)
    table = table.with_columns(
        pl.col(f"^(true_)?{name}$") - marked * pl.col(f"true_{name}") for name in ANGLES
    )
    result = refine(table).table
    assert np.ptp((result["refined_yaw_deg"] - result["yaw_deg"]).to_numpy()) < 1e-9
    assert (result["refined_yaw_deg"] - result["true_yaw_deg"]).abs().mean() < 0.5
