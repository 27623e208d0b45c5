import numpy as np
import polars as pl
import pytest

import gazeline
from gazeline.errors import GazelineError
from gazeline.storage.tables.columns import ANGLES, PIXELS, named
from gazeline.storage.tables.logs import read_logs

# The columns, the targets on each axis, and the tracker's noise
LAYOUTS = {
    "from the corner": (PIXELS, [480, 960, 1440], [270, 540, 810], 20),
    "into the corner": (PIXELS, [0, 960, 1920], [0, 540, 1080], 20),
    "from the centre": (PIXELS, [-480, 0, 480], [-270, 0, 270], 20),
    "angles": (ANGLES, [-10, 0, 10], [-15, 0, 15], 1),
}


def grid_log(rng, layout, repeats=20, decimals=2):
    quantities, first, second, noise = LAYOUTS[layout]
    truth = np.tile([(a, b) for a in first for b in second], (repeats, 1)).astype(float)
    gaze = rng.normal(truth, noise).round(decimals)
    table = pl.DataFrame(np.hstack([gaze, truth]), [*quantities, *named("true_", quantities)])
    return table.with_columns(person=pl.lit("a")), quantities


def with_point(table, names, rows, point):
    return table.with_columns(
        table[name].clone().scatter(rows, value) for name, value in zip(names, point, strict=True)
    )


def lost_rows(table, names):
    table = read_logs(table)
    assert table[names[0]].is_null().equals(table[names[1]].is_null())
    return table[names[0]].is_null().arg_true().to_list()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("value", [0, -1, -999, -9999, 2**31 - 1, -32768, 1e8, np.inf])
def test_placeholders_for_gaze_are_lost(rng, layout, value):
    table, quantities = grid_log(rng, layout)
    rows = list(range(0, len(table), 7))
    assert lost_rows(with_point(table, quantities, rows, [value] * 2), quantities) == rows


@pytest.mark.parametrize(
    ("layout", "value"),
    [("from the corner", 0), *((layout, value) for layout in LAYOUTS for value in (-1, -9999))],
)
@pytest.mark.parametrize("has_gaze", [True, False])
def test_placeholders_for_truth_are_no_truth(rng, layout, value, has_gaze):
    table, quantities = grid_log(rng, layout)
    names, rows = named("true_", quantities), list(range(0, len(table), 4))
    table = with_point(table, names, rows, [value] * 2)
    assert lost_rows(table if has_gaze else table.drop(quantities), names) == rows


def test_a_truth_of_zero_that_draws_no_gaze_is_no_target(rng):
    table, _ = grid_log(rng, "angles")
    names = named("true_")
    table = table.remove(true_pitch_deg=0, true_yaw_deg=0)
    rows = list(range(0, len(table), 5))
    assert lost_rows(with_point(table, names, rows, [0, 0]), names) == rows


@pytest.mark.parametrize("layout", ["into the corner", "from the centre", "angles"])
@pytest.mark.parametrize(("repeats", "decimals"), [(5, 2), (20, 0), (2000, 0), (2000, 1)])
def test_real_gaze_and_targets_at_the_origin_stay(rng, layout, repeats, decimals):
    table, quantities = grid_log(rng, layout, repeats, decimals)
    table = with_point(table, quantities, [0 if layout == "into the corner" else 4], [0, 0])
    assert read_logs(table).equals(table)
    truth = table.drop(quantities)
    assert read_logs(truth).equals(truth)


def test_one_zero_in_a_corner_where_nobody_looks_is_lost(rng):
    table, _ = grid_log(rng, "from the corner")
    assert lost_rows(with_point(table, PIXELS, [3], [0, 0]), PIXELS) == [3]


def test_one_impossible_value_loses_its_row_but_a_wrong_unit_is_refused(rng):
    table, _ = grid_log(rng, "angles")
    assert lost_rows(with_point(table, ANGLES, [5], [-90.4, 3]), ANGLES) == [5]
    with pytest.raises(GazelineError, match=r"row 1, column yaw_deg: .* Check the column's unit"):
        read_logs(table.with_columns(pl.col("yaw_deg") % 360))
    pixels, _ = grid_log(rng, "from the corner")
    with pytest.raises(GazelineError, match="column true_pitch_deg"):
        read_logs(table.with_columns(true_pitch_deg=pixels["true_y_px"]))


def test_refine_and_evaluate_count_placeholders_and_keep_them_in_the_output(rng, tmp_path):
    clean, _ = grid_log(rng, "from the corner")
    truth = named("true_", PIXELS)
    given = with_point(clean, PIXELS, [1, 2, 3], [0, 0])
    given = with_point(given, PIXELS, [4], [None, None])
    given = with_point(given, truth, [5, 6], [-1, -1])
    result = gazeline.refine(given, screen_px=(1920, 1080))
    assert result.table.select(given.columns).equals(given)
    assert result.table["refined_x_px"].is_null().arg_true().to_list() == [1, 2, 3, 4]
    assert not result.table["valid"][1:5].any()
    assert "Lost samples: 4. Placeholders or impossible values: 3 of them." in result.remarks

    result.write(tmp_path / "out.csv")
    scores = gazeline.evaluate_table(tmp_path / "out.csv")
    counts = [scores[name] for name in ("lost_samples", "gaze_placeholders", "truth_placeholders")]
    assert counts == [4, 3, 2]
    kept = clean[[0, *range(7, len(clean))]]
    errors = np.hypot(*(kept[PIXELS].to_numpy() - kept[truth].to_numpy()).T)
    assert scores["error_px"]["initial"] == pytest.approx(errors.mean())


def test_a_stream_loses_placeholders_too(rng):
    stream = gazeline.Stream(screen_px=(1920, 1080))
    for point in [(0, 0), (-1, -1), (-9999, 5), (2**31 - 1, 2**31 - 1), (np.inf, 5)]:
        assert stream.push(point)[:2] == (None, False)
    assert stream.push((0, 540)).point is not None

    people = [grid_log(rng, "angles")[0].with_columns(person=pl.lit(name)) for name in "abcde"]
    stream = gazeline.Stream(pl.concat(people))
    assert stream.push((0, 0)).point is not None
    assert stream.push((-90.4, 0)).point is None
