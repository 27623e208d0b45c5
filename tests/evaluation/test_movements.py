import math
import re
import sys

import polars as pl
import pytest
from support import ROOT, viewing_log

from gazeline.errors import GazelineError
from gazeline.evaluation.movements import to_pymovements

pytest.importorskip("pymovements", reason="needs the extra gazeline[pymovements]")

GEOMETRY = {"screen_px": (1001, 601), "screen_mm": (500.5, 300.5), "distance_mm": 250}


def log_of(times_s, x_px, **columns):
    log = pl.DataFrame({"time_s": times_s, "x_px": pl.Series(x_px, dtype=pl.Float64), **columns})
    return log.with_columns(person=pl.lit("ann"), y_px=300.0)


def x_by_time(log, **options):
    samples = to_pymovements(log, **GEOMETRY, **options).samples
    return dict(samples.select("time", pl.col("pixel").list.first()).iter_rows())


@pytest.mark.filterwarnings("ignore:All-NaN slice")
def test_the_manuals_example_finds_the_true_dwell_times(tmp_path, monkeypatch):
    # Ann loses half a second on the left, and Cy's face is never found.
    is_lost = (pl.col("person") == "ann") & pl.col("time_s").is_between(0.5, 1)
    log = viewing_log({"ann": 3, "bob": 1, "cy": 2})
    log = log.with_columns(valid=~is_lost & (pl.col("person") != "cy"), session=None)
    log.write_csv(tmp_path / "study.csv")
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs/recordings.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    dwell = pl.read_csv("dwell.csv")
    found = {(person, area): dwell_ms for person, area, dwell_ms in dwell.iter_rows()}
    wanted = {("ann", "left"): 2500, ("ann", "right"): 1000}
    wanted |= {("bob", "left"): 1000, ("bob", "right"): 3000}
    assert found == pytest.approx(wanted, abs=120)  # a frame at each end of a fixation


def test_uneven_frames_are_interpolated_on_the_tables_own_clock():
    log = log_of([7.004, 7.029, 7.064], [104, 129, 199])
    wanted = {7010: 110, 7020: 120, 7030: 131, 7040: 151, 7050: 171, 7060: 191}
    assert x_by_time(log) == pytest.approx(wanted)
    assert x_by_time(log.reverse()) == pytest.approx(wanted)


@pytest.mark.parametrize(("rate_hz", "step_ms"), [(30, 10), (120, 5), (501, 2), (2000, 1)])
def test_a_faster_tracker_gets_a_shorter_step(rate_hz, step_ms):
    gaze = to_pymovements(log_of([n / rate_hz for n in range(99)], [500] * 99), **GEOMETRY)
    assert gaze.samples["time"].diff().drop_nulls().unique().to_list() == [step_ms]
    assert gaze.experiment.sampling_rate == 1000 / step_ms


@pytest.mark.parametrize(
    "lose",
    [
        lambda log, rows: log.remove(rows),
        lambda log, rows: log.with_columns(valid=~rows),
        lambda log, rows: log.with_columns(x_px=pl.when(~rows).then("x_px")),
        lambda log, rows: log.with_columns(x_px=pl.when(~rows).then("x_px").otherwise(-9999)),
    ],
)
def test_nothing_is_made_up_where_gaze_was_lost(lose):
    log = log_of([n / 50 for n in range(20)], range(400, 420))
    found = x_by_time(lose(log, pl.col("time_s").is_between(0.11, 0.29)))
    assert [time for time, x_px in found.items() if x_px is None] == list(range(110, 300, 10))


def test_degrees_count_from_the_centre_and_refined_points_come_first():
    log = log_of([0.0, 0.03], [500, 500], refined_x_px=[1000.0] * 2, refined_y_px=[50.0] * 2)
    refined = to_pymovements(log, **GEOMETRY).samples["position"][0]
    assert refined.to_list() == pytest.approx([45, -math.degrees(math.atan(0.5))])
    initial = to_pymovements(log, **GEOMETRY, refined=False).samples["position"][0]
    assert initial.to_list() == pytest.approx([0, 0])


@pytest.mark.parametrize(
    ("column", "values", "trials"),
    [("session", [None, "b"], []), ("eye", ["left", "right"], []), ("page", [1, 2], ["page"])],
)
def test_no_fixation_spans_two_trials(column, values, trials):
    one = log_of([n / 30 for n in range(31)], [500] * 31)
    log = pl.concat(one.with_columns(pl.lit(value, pl.String).alias(column)) for value in values)
    gaze = to_pymovements(log, **GEOMETRY, trials=trials)
    gaze.detect("idt")
    assert gaze.trial_columns == ["person", column]
    assert gaze.events.frame["duration"].to_list() == [1000, 1000]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.drop("time_s"), "needs the columns time_s"),
        (lambda log: log.drop("origin_z_mm"), "needs distance_mm"),
        (lambda log: log.with_columns(pl.col("time_s") * 1000), "in seconds"),
        (lambda log: log.with_columns(pl.col("time_s") % 2), "starts again .* 'ann'"),
        (lambda log: log.with_columns(valid=False), "no series of valid points"),
        (
            lambda log: log.with_columns(pl.col("time_s") + 1e9 * (pl.col("time_s") > 3)),
            "over 100,000,000 samples",
        ),
        (
            lambda log: log.with_columns(pl.col("screen_width_mm") + (pl.col("person") == "bob")),
            "2 sizes of screen",
        ),
    ],
)
def test_a_table_that_would_give_wrong_events_is_refused(change, message):
    with pytest.raises(GazelineError, match=message):
        to_pymovements(change(viewing_log({"ann": 3, "bob": 1})))


def test_without_pymovements_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymovements", None)
    with pytest.raises(GazelineError, match=re.escape("pip install 'gazeline[pymovements]'")):
        to_pymovements("study.csv")
