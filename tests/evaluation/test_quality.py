"""The expected figures are worked by hand, on points that make 3-4-5 triangles."""

import json
import math

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from gazeline.cli.app import app
from gazeline.errors import GazelineError
from gazeline.evaluation.table import evaluate_table
from gazeline.refinement.refine import refine

COLUMNS = ["time_s", "x_px", "y_px", "true_x_px", "true_y_px"]
# On the first target, the mean is (103, 104) and every step is 10. On the second, the mean is
# (500, 313), and the only step that has no lost sample at an end is 6.
ROWS = [
    (0.0, 100, 100, 100, 100),
    (0.1, 106, 108, 100, 100),
    (0.2, 100, 100, 100, 100),
    (0.3, 106, 108, 100, 100),
    (0.4, 500, 310, 500, 300),
    (0.5, 500, 316, 500, 300),
    (0.6, None, None, 500, 300),
    (0.7, 500, 313, 500, 300),
]
WORKED = {
    "accuracy_px": (5 + 13) / 2,
    "rms_s2s_px": (10 + 6) / 2,
    "sd_px": (5 + math.sqrt(18 / 3)) / 2,
    "data_loss_percent": 100 / 8,
    "effective_rate_hz": 7 / 0.8,
}
GEOMETRY = {"screen_px": (1000, 600), "screen_mm": (500, 300), "distance_mm": 250}


def log_of(rows=ROWS, person="ann"):
    schema = dict.fromkeys(COLUMNS, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row").with_columns(person=pl.lit(person))


def figures(table, *names, **options):
    """Return some figures of the first person, by default those in `WORKED`."""
    person = evaluate_table(table, **options)["quality"]["per_person"][0]
    return {name: person[name] for name in names or WORKED}


def test_the_worked_case():
    assert figures(log_of()) == pytest.approx(WORKED)


@pytest.mark.parametrize(
    "change",
    [
        lambda log: log.reverse(),
        lambda log: log[[5, 2, 7, 0, 6, 3, 1, 4]],
        lambda log: log[[0, 2, 1, 3, 4, 5, 6, 7]],
        lambda log: log.with_columns(pl.col("time_s") + 1.7e9),
        lambda log: log.with_columns(pl.col("time_s") + 9 * (pl.col("true_x_px") == 500)),
        lambda log: log.with_columns(pl.col("time_s") + 9 * (pl.col("true_x_px") == 100)),
        lambda log: log.with_columns(pl.col("x_px", "y_px").fill_null(-9999)),
        lambda log: log.with_columns(valid=pl.col("x_px").is_not_null()).fill_null(700),
        lambda log: log.with_columns(pl.col("true_x_px", "true_y_px") + 0 * pl.col("x_px")),
        lambda log: pl.concat(log.with_columns(eye=pl.lit(eye)) for eye in ("left", "right")).sort(
            "time_s"
        ),
        lambda log: pl.concat(log.with_columns(session=pl.lit(day)) for day in "ab"),
    ],
    ids=[
        "reversed",
        "shuffled",
        "two rows swapped",
        "Unix time",
        "no rows between targets",
        "a clock that starts again",
        "a placeholder",
        "an invalid point",
        "no truth where gaze is lost",
        "two eyes in turn",
        "two sessions",
    ],
)
def test_the_same_recording_in_another_form_has_the_same_figures(change):
    assert figures(change(log_of())) == pytest.approx(WORKED, rel=1e-5)


def test_a_dropped_row_lowers_the_rate_and_no_step_spans_it():
    assert figures(log_of().drop_nulls()) == pytest.approx(WORKED | {"data_loss_percent": 0})


def test_a_log_without_times_has_no_rate():
    assert figures(log_of().drop("time_s")) == pytest.approx(WORKED | {"effective_rate_hz": None})


@pytest.mark.parametrize("between", [[], [(time / 10, 7, 9, None, None) for time in range(2, 50)]])
def test_each_showing_of_one_place_is_a_target_of_its_own(between):
    first = [(0.0, 110, 100, 100, 100), (0.1, 110, 100, 100, 100)]
    second = [(5.0, 90, 100, 100, 100), (5.1, 90, 100, 100, 100)]
    found = figures(log_of(first + between + second), "targets", "accuracy_px", "sd_px")
    assert found == {"targets": 2, "accuracy_px": 10, "sd_px": 0}


def test_single_fixations_have_no_precision_though_a_target_repeats_by_chance():
    rows = [(None, x_px + 3, 104, x_px, 100) for x_px in (100, 200, 200, 300, 400, 500)]
    found = figures(log_of(rows), "accuracy_px", "rms_s2s_px", "sd_px")
    assert found == {"accuracy_px": 5, "rms_s2s_px": None, "sd_px": None}


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({}, GEOMETRY),
        ({"viewing_distance_mm": 250.0}, GEOMETRY | {"distance_mm": None}),
        ({"origin_z_mm": pl.Series([240.0, 260.0])}, GEOMETRY | {"distance_mm": None}),
        ({"origin_z_mm": 900.0, "screen_width_mm": 344.0, "screen_height_mm": 194.0}, GEOMETRY),
    ],
)
def test_points_become_degrees_from_options_or_columns(columns, options):
    # The screen's edge is as far from its centre as the eye is, so it lies at 45°.
    log = log_of([(0.0, 500, 300, 500, 300), (0.1, 1000, 300, 500, 300)]).with_columns(**columns)
    wanted = {"accuracy_deg": 22.5, "rms_s2s_deg": 45, "sd_deg": 22.5}
    assert figures(log, *wanted, **options) == pytest.approx(wanted)


def test_angles_are_true_angles_even_across_half_a_turn():
    log = pl.DataFrame({"yaw_deg": [179.0, -179.0], "time_s": [0.0, 0.5]}).with_columns(
        person=pl.lit("ann"), pitch_deg=0.0, true_pitch_deg=3.0, true_yaw_deg=180.0
    )
    wanted = {"accuracy_deg": 3, "rms_s2s_deg": 2, "sd_deg": 1, "effective_rate_hz": 2}
    assert figures(log, *wanted) == pytest.approx(wanted)


def test_without_the_whole_geometry_the_unit_is_pixels_and_the_rest_is_asked_for():
    quality = evaluate_table(log_of(), screen_px=(1000, 600))["quality"]
    assert quality["unit"] == "px"
    assert quality["remarks"] == ["For degrees, give --screen-mm, --distance-mm."]


@pytest.mark.parametrize(
    "wrong", [{"distance_mm": 65}, {"distance_mm": math.nan}, {"screen_mm": (300, 500)}]
)
def test_an_impossible_geometry_is_refused(wrong):
    with pytest.raises(GazelineError, match="millimetres"):
        evaluate_table(log_of(), **GEOMETRY | wrong)


@pytest.mark.parametrize("dropped", [[], ["true_x_px", "true_y_px"]])
def test_points_that_count_from_the_centre_give_pixels_but_no_degrees(dropped):
    log = log_of().with_columns(pl.col("^.*x_px$") - 400, pl.col("^.*y_px$") - 200).drop(dropped)
    assert evaluate_table(log)["quality"]["unit"] == "px"
    with pytest.raises(GazelineError, match="top left"):
        evaluate_table(log, **GEOMETRY)


@pytest.mark.parametrize("mark", ["calibration", "fit_on_row"])
def test_a_target_that_was_fitted_on_counts_for_all_but_accuracy(mark):
    log = log_of().with_columns(
        (pl.col("time_s") == 0).alias(mark),
        refined_x_px=pl.col("x_px") - 3,
        refined_y_px=pl.col("y_px") - 4,
    )
    wanted = WORKED | {"targets": 1, "initial_accuracy_px": 13, "accuracy_px": math.hypot(3, 9)}
    assert figures(log, *wanted) == pytest.approx(wanted)
    assert evaluate_table(log)["samples"] == 6


def test_refine_marks_the_rows_of_fit_on_so_that_accuracy_leaves_them_out(tmp_path):
    # The error is 50 px to the right on each central cross, and 50 px down on the other target.
    rows = []
    for start_s in range(0, 24, 2):
        rows += [(start_s + n / 10, 550 + n % 2, 300, 500, 300) for n in range(10)]
        rows += [(start_s + 1 + n / 10, 200, 150, 200, 100) for n in range(10)]
    log = log_of(rows).with_columns(cross=pl.col("true_x_px") == 500)
    refined = refine(log, screen_px=(1000, 600), fit_on=("cross", "true"))
    refined.write(tmp_path / "refined.csv")
    found = figures(tmp_path / "refined.csv", "targets", "accuracy_px")
    assert found == {"targets": 12, "accuracy_px": pytest.approx(50 * math.sqrt(2), rel=0.1)}
    assert not refine(refined.table, screen_px=(1000, 600)).table["fit_on_row"].any()


def test_a_log_without_targets_gets_loss_and_rate():
    result = evaluate_table(log_of().drop("true_x_px", "true_y_px"))
    assert (result["error_px"], result["samples"]) == (None, 0)
    assert result["quality"]["median"] == pytest.approx(
        dict.fromkeys(["initial_accuracy_px", "accuracy_px", "rms_s2s_px", "sd_px"])
        | {"data_loss_percent": 12.5, "effective_rate_hz": 8.75}
    )


def test_random_logs_agree_with_a_plain_loop():
    rng = np.random.default_rng(0)
    truth = np.repeat(rng.uniform(100, 900, (3, 6, 1, 2)), 12, axis=2)  # people, targets, samples
    gaze = truth + rng.normal(rng.normal(0, 30, (3, 6, 1, 2)), 8, truth.shape)
    gaze[rng.random(gaze.shape[:3]) < 0.15] = np.nan
    log = pl.DataFrame(np.concatenate([gaze, truth], -1).reshape(-1, 4), COLUMNS[1:]).with_columns(
        person=pl.int_range(pl.len()) // 72, time_s=pl.int_range(pl.len()) / 30
    )
    people = evaluate_table(log)["quality"]["per_person"]
    for person, points, targets in zip(people, gaze, truth, strict=True):
        wanted = [
            (
                np.linalg.norm(np.nanmean(xy - target, 0)),
                np.sqrt(np.nanmean((np.diff(xy, axis=0) ** 2).sum(1))),
                np.linalg.norm(np.nanstd(xy, 0)),
            )
            for xy, target in zip(points, targets, strict=True)
        ]
        found = [person[name] for name in ("accuracy_px", "rms_s2s_px", "sd_px")]
        assert found == pytest.approx(np.mean(wanted, 0))


def test_the_published_figures_of_the_laboratory_trackers(shared):
    geometry = {"screen_px": (1920, 1080), "screen_mm": (528, 297), "distance_mm": 650}
    quality = evaluate_table(shared / "predictions/lab-trackers.csv", **geometry)["quality"]
    (flagged,) = [person for person in quality["per_person"] if person["flags"]]
    assert (flagged["person"], flagged["targets"]) == ("SMI_RED500_500Hz", 9)
    found = [flagged[name] for name in ("accuracy_deg", "rms_s2s_deg", "sd_deg")]
    assert found == pytest.approx([0.96, 0.22, 0.48], abs=0.005)


def test_the_command_reads_a_folder_of_another_trackers_logs(tmp_path):
    (tmp_path / "logs").mkdir()
    log = log_of().drop("person").rename({"x_px": "GazeX"})
    log.write_csv(tmp_path / "logs/ann.csv")
    log.with_columns(GazeX=None, y_px=None).write_csv(tmp_path / "logs/bob.csv")
    arguments = ["evaluate", str(tmp_path / "logs"), "--column", "x_px=GazeX"]
    shown = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "ann 9.0 px 8.0 px 3.7 px 12.5% 8.8 Hz" in " ".join(shown.split())
    assert "Flagged: 1 of 2.\n  bob: no gaze\n" in shown

    arguments += ["--screen", "1000x600", "--screen-mm", "500x300", "--distance-mm", "600"]
    arguments += ["--json", "--report", str(tmp_path / "page.html")]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "NaN" not in printed
    assert json.loads(printed)["quality"]["unit"] == "deg"
    with pytest.raises(GazelineError, match="--force"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
