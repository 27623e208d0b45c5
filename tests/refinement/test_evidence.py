"""Without labels, the default method corrects only what something shows to be a bias."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import screen_log

from gazeline.refinement.refine import refine

SIZE_PX = np.array([1920, 1080])
SCREEN = {"screen_px": (1920, 1080)}
ONLINE = pytest.mark.parametrize("online", [False, True])
POINT, REFINED = ["x_px", "y_px"], ["refined_x_px", "refined_y_px"]


def log_of(*people_px):
    return pl.concat(
        pl.DataFrame(points_px, POINT, orient="row").with_columns(person=pl.lit(f"p{number}"))
        for number, points_px in enumerate(people_px)
    )


def shifts_px(table, *arguments, **options):
    result = refine(table, *arguments, **options).table
    return result.select(REFINED).to_numpy() - result.select(POINT).to_numpy()


def viewing(rng, count=200, low=(0, 0), high=SIZE_PX):
    return rng.uniform(low, high, (count, 2))


def dwelling(rng, points_px, rows, noise_px):
    points_px = np.repeat(points_px, rows, axis=0)
    return points_px + rng.normal(0, noise_px, points_px.shape)


@ONLINE
def test_a_lone_reader_is_left_alone_and_told_what_would_help(rng, online):
    result = refine(log_of(viewing(rng, 300, (100, 100), (1300, 600))), online=online, **SCREEN)
    assert_array_equal(result.table.select(REFINED), result.table.select(POINT))
    assert "nothing shows" in result.people["reason"][0]
    assert "calibration rows" in result.remarks[0]
    assert not any("Assumed" in remark for remark in result.remarks)


@ONLINE
def test_means_that_differ_by_chance_are_left_alone(rng, online):
    table = log_of(*(viewing(rng, 30) for _ in range(20)))
    assert not shifts_px(table, "cohort", online=online).any()


def test_a_few_fixations_are_few_observations_however_many_rows_they_have(rng):
    table = log_of(*(np.repeat(viewing(rng, 8), 60, axis=0) for _ in range(12)))
    assert not shifts_px(table, "cohort").any()


def test_a_long_stare_weighs_as_one_fixation():
    table = screen_log().select("person", *POINT)
    stare = table[[100] * 800]
    wanted_px = shifts_px(table, "cohort")[0]
    assert np.abs(wanted_px).max() > 20
    assert_allclose(
        shifts_px(pl.concat([table[:100], stare, table[100:]]), "cohort")[0], wanted_px, atol=4
    )


@pytest.mark.parametrize(("noise_px", "removed"), [(2, (0, 0.05)), (60, (0.6, 1))])
def test_a_spread_between_people_is_bias_only_if_the_tracker_is_imprecise(rng, noise_px, removed):
    offsets_px = rng.normal(0, 150, (15, 2))
    people = [dwelling(rng, viewing(rng, 80), 8, noise_px) + each for each in offsets_px]
    moved_px = shifts_px(log_of(*people), "cohort")[::640]
    share = np.linalg.norm(moved_px) / np.linalg.norm(offsets_px - offsets_px.mean(0))
    assert removed[0] <= share <= removed[1]


def test_people_who_each_keep_to_another_half_are_left_alone(rng):
    halves = [
        ((0, 0), (960, 1080)),
        ((960, 0), SIZE_PX),
        ((0, 0), (1920, 540)),
        ((0, 540), SIZE_PX),
    ]
    result = refine(log_of(*(viewing(rng, 200, *half) for half in halves * 3)), **SCREEN)
    assert result.people["corrected_rows"].sum() == 0


def test_people_on_screens_of_their_own_are_asked_for_the_sizes(rng):
    sizes_px = [(1366, 768), (1920, 1080), (1536, 864), (2560, 1440), (1920, 1080)]
    result = refine(log_of(*(viewing(rng, high=size_px) for size_px in sizes_px)), "cohort")
    assert result.people["corrected_rows"].sum() == 0
    assert "screen_width_px" in result.remarks[0]


@pytest.mark.parametrize("bias_px", [(250, 0), (0, -250)])
def test_gaze_that_spills_off_the_screen_is_moved_back(rng, bias_px):
    grid_px = rng.integers(0, 5, (200, 2)) / 4 * SIZE_PX
    result = refine(log_of(rng.normal(grid_px + bias_px, 15)), **SCREEN)
    assert_allclose(
        result.people.select("shift_x_px", "shift_y_px").row(0), np.negative(bias_px), atol=50
    )
    assert "spills off" in result.people["reason"][0]


@pytest.mark.parametrize("kind", ["glances", "no room", "precise", "wrong size"])
def test_gaze_that_really_leaves_the_screen_is_not(rng, kind):
    def with_keyboard(count, top_px):
        on_screen_px = viewing(rng, 200, (0, top_px))
        return rng.permutation(np.vstack([on_screen_px, rng.normal((960, 1400), 40, (count, 2))]))

    points_px = {
        "glances": with_keyboard(15, 600),
        "no room": with_keyboard(60, 0),
        "precise": dwelling(rng, with_keyboard(60, 600), 10, 4),
        "wrong size": viewing(rng, high=(2560, 1440)),
    }[kind]
    assert not shifts_px(log_of(points_px), **SCREEN).any()


def two_eyes(left_px, right_px):
    table = log_of(np.stack([left_px, right_px], 1).reshape(-1, 2))
    row = pl.int_range(pl.len())
    return table.with_columns(eye=pl.Series(["left", "right"] * len(left_px)), time_s=row // 2)


@ONLINE
def test_two_eyes_that_disagree_are_moved_together(rng, online):
    true_px = viewing(rng, 100, (200, 200), (900, 600))
    table = two_eyes(
        rng.normal(true_px + np.array([70, 10]), 10), rng.normal(true_px - (10, 30), 10)
    )
    assert_allclose(shifts_px(table, online=online, **SCREEN)[-2:], [[-40, -20], [40, 20]], atol=3)


def test_eyes_that_are_lost_on_opposite_sides_do_not_disagree(rng):
    true_px = viewing(rng, 600)
    left_px, right_px = rng.normal(true_px, 10, (2, 600, 2))
    left_px[true_px[:, 0] > 1500], right_px[true_px[:, 0] < 420] = np.nan, np.nan
    assert np.nanmax(np.abs(shifts_px(two_eyes(left_px, right_px), **SCREEN))) < 2


@pytest.mark.parametrize("screen_px", [None, (1600, 900)])
def test_real_webcams_gain_without_any_truth(shared, screen_px):
    table = pl.read_csv(shared / "predictions/webcam-fixations.csv")
    hidden = table.select("person", *POINT)
    result = refine(hidden, None if screen_px else "cohort", screen_px=screen_px).table
    errors_px = result.select(REFINED).to_numpy() - table.select("^true_.*$").to_numpy()
    assert np.hypot(*errors_px.T).mean() <= 178
