"""The flags and the page, on simulated cohorts."""

import base64
import io
import re
from html import escape

import numpy as np
import polars as pl
import pytest
from PIL import Image

from gazeline.errors import GazelineError
from gazeline.evaluation.flags import flag_people
from gazeline.evaluation.table import evaluate_table

PLACES_PX = [(x, y) for x in (200, 800, 1400) for y in (100, 450, 800)]
SCREEN_PX = (1600, 900)


def cohort(people=8, frames=20, seed=0):
    """Return people who look at nine targets at 30 Hz, each with a bias and noise of their own."""
    rng = np.random.default_rng(seed)
    truth = np.broadcast_to(np.repeat(PLACES_PX, frames, 0), (people, 9 * frames, 2))
    bias = rng.normal(0, 20, (people, 1, 2)) + np.repeat(
        rng.normal(0, 40, (people, 9, 2)), frames, 1
    )
    gaze = truth + rng.normal(bias, rng.lognormal(np.log(15), 0.2, (people, 1, 1)), truth.shape)
    points = np.concatenate([gaze, truth], -1).reshape(-1, 4)
    row = pl.int_range(pl.len())
    return pl.DataFrame(points, ["x_px", "y_px", "true_x_px", "true_y_px"]).with_columns(
        person=pl.format("p{}", row // (9 * frames)), time_s=row % (9 * frames) / 30
    )


def spoilt(table, people=("p3",), **columns):
    is_spoilt = pl.col("person").is_in(people)
    return table.with_columns(
        pl.when(is_spoilt).then(value).otherwise(name).alias(name)
        for name, value in columns.items()
    )


def flags_of(table, **options):
    people = evaluate_table(table, **options)["quality"]["per_person"]
    return {person["person"]: person["flags"] for person in people if person["flags"]}


ROW = pl.int_range(pl.len())


@pytest.mark.parametrize(
    ("fault", "flag"),
    [
        ({"x_px": pl.col("x_px") + 300}, "poor accuracy"),
        ({"x_px": pl.col("x_px") + 200 * (ROW % 2 - 0.5)}, "poor precision"),
        ({"x_px": pl.when(ROW % 5 > 1).then("x_px")}, "high data loss"),
        ({"time_s": pl.col("time_s") * 4}, "low rate"),
        ({"x_px": None}, "no gaze"),
    ],
)
@pytest.mark.parametrize("people", [["p3"], ["p1", "p3", "p4"]])
def test_each_fault_gets_its_own_flag_and_several_do_not_hide_each_other(fault, flag, people):
    assert flags_of(spoilt(cohort(), people, **fault)) == {person: [flag] for person in people}


def test_someone_who_was_seen_only_between_targets_is_flagged():
    is_first = pl.col("time_s") < 0.1
    table = spoilt(
        cohort(people=1),
        ["p0"],
        x_px=pl.when(is_first).then("x_px"),
        true_x_px=pl.when(~is_first).then("true_x_px"),
    )
    assert flags_of(table) == {"p0": ["no gaze on any target"]}


@pytest.mark.parametrize("size", [3, 5, 10, 40, 400])
def test_sound_cohorts_are_hardly_ever_flagged(size):
    """People's figures differ by a factor of about three from the best to the worst of 40."""
    rng = np.random.default_rng(0)
    flagged_cohorts = 0
    for _ in range(100):
        people = pl.DataFrame(
            {
                "accuracy_deg": rng.lognormal(np.log(2), 0.25, size),
                "rms_s2s_deg": rng.lognormal(np.log(0.8), 0.25, size),
                "sd_deg": rng.lognormal(np.log(0.8), 0.25, size),
                "data_loss_percent": rng.uniform(0, 15, size),
                "effective_rate_hz": rng.choice([27.0, 60.0], size),
            }
        ).with_columns(shown_targets=9, seen_targets=9)
        flagged_cohorts += flag_people(people, "deg").list.len().sum() > 0
    assert flagged_cohorts <= 10


def test_a_figure_that_is_many_times_a_tiny_median_is_no_fault():
    exact = cohort().with_columns(x_px="true_x_px", y_px="true_y_px")
    assert flags_of(spoilt(exact, x_px=pl.col("x_px") + 5 + ROW % 2)) == {}


@pytest.fixture
def page_of(tmp_path):
    def page_of(table, **options):
        evaluate_table(table, report=tmp_path / "page.html", force=True, **options)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return page_of


def hottest_spot(page):
    """Return where the first heatmap is darkest, as shares of its width and height."""
    png = base64.b64decode(re.search(r'base64,([^"]+)"', page)[1])
    grey = np.asarray(Image.open(io.BytesIO(png)).convert("L"))
    row, column = np.unravel_index(grey.argmin(), grey.shape)
    return (column + 0.5) / grey.shape[1], (row + 0.5) / grey.shape[0]


def test_the_plots_show_gaze_where_it_was(page_of):
    table = cohort(people=1).with_columns(x_px=1600.0, y_px=1.0, true_x_px=800.0, true_y_px=450.0)
    page = page_of(table, screen_px=SCREEN_PX)
    # The plot is 400 by 259, and the screen has a margin of 39 in it.
    assert '<path class="offsets" d="M200 129L361 39"/>' in page
    assert hottest_spot(page) == pytest.approx((361 / 400, 39 / 259), abs=0.015)


def test_positive_pitch_is_drawn_up_and_positive_yaw_to_the_left(page_of):
    angles = {"pitch_deg": [10.0] * 8 + [-10.0] * 2, "yaw_deg": [20.0] * 8 + [-20.0] * 2}
    across, down = hottest_spot(page_of(pl.DataFrame(angles).with_columns(person=pl.lit("a"))))
    assert across < 0.25
    assert down < 0.25


def test_someone_without_a_face_comes_first_with_the_cause(page_of):
    table = spoilt(cohort(), x_px=None, y_px=None).with_columns(
        note=pl.when(person="p3").then(pl.lit("no face found"))
    )
    page = page_of(table)
    assert re.findall("<h3>(.*?)</h3>", page)[:2] == ["p3", "p0"]
    assert "Usual cause of loss: no face found." in page
    assert page.count("<image ") == 7


@pytest.mark.parametrize("lost", [["x_px", "y_px"], ["x_px", "y_px", "true_x_px", "true_y_px"]])
def test_a_table_in_which_nobody_has_gaze_still_gets_a_page(page_of, lost):
    page = page_of(cohort(people=2).with_columns(**dict.fromkeys(lost, pl.lit(None, pl.Float64))))
    assert "Flagged: 2 of 2." in page


def test_users_text_stays_text_and_the_page_needs_no_other_file(page_of):
    text = "<b>Zoë & {{ 7 * 7 }}</b>"
    table = spoilt(cohort(), person=pl.lit(text), x_px=None)
    page = page_of(table.with_columns(note=pl.lit(text), caveat=pl.lit(text)))
    assert text not in page
    assert page.count(escape(text)) == 4  # the name twice, the note and the caveat
    assert set(re.findall(r'(?:href|src)="(#|data:|.)', page)) == {"#", "data:"}


def test_a_caveat_that_ends_the_others_is_said_once(page_of):
    table = cohort().with_columns(caveat=pl.lit("Guessed: the screen."))
    page = page_of(spoilt(table, caveat=pl.lit("p3: No fit was made. Guessed: the screen.")))
    assert "<li>Guessed: the screen.</li><li>p3: No fit was made.</li>" in page


def test_a_persons_share_of_the_page_does_not_grow_with_their_rows(page_of):
    assert len(page_of(cohort(people=10, frames=500))) < 10 * 8000


def test_the_page_replaces_no_table(tmp_path):
    cohort().write_csv(tmp_path / "log.csv")
    with pytest.raises(GazelineError, match=r"must end in \.html"):
        evaluate_table(tmp_path / "log.csv", report=tmp_path / "log.csv", force=True)
