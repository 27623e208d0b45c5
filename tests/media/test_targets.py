import re

import numpy as np
import pytest

from gazeline.errors import GazelineError
from gazeline.media.targets import Target, read_targets, require_same_clock

GRID = [(x, y) for y in (100, 540, 980) for x in (100, 960, 1820)]
CORNERS = "0,100,100\n2,1800,100\n4,100,900\n6,1800,900\n"


@pytest.mark.parametrize(
    "text",
    [
        "time_s,x_px,y_px\n" + CORNERS,
        "Start S;Target X px;Target Y px\n6,0;1800;900\n0,0;100;100\n2;1800;100\n4;100;900\n",
        "time_s,end_s,x_px,y_px\n0,1,100,100\n1,2,100,100\n2,,1800,100\n4,6,100,900\n6,8,1800,900\n",
        "time_s,x_px,y_px\n"
        + "".join(
            f"{n / 4},{100 + 1700 * (n // 8 % 2)},{100 + 800 * (n // 16)}\n" for n in range(32)
        ),
    ],
)
def test_targets_however_they_are_listed(tmp_path, text):
    (tmp_path / "targets.csv").write_text(text)
    points = [(100, 100), (1800, 100), (100, 900), (1800, 900)]
    assert read_targets(tmp_path / "targets.csv", (1920, 1080)).targets == [
        Target(point, 2 * at, 2 * at + 2) for at, point in enumerate(points)
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (CORNERS + "8,-400,0\n", "row 6, column x_px: -400.0 is not from 0 to 1920"),
        (CORNERS + "6,5,5\n", "is while another target is shown"),
        (CORNERS + "6.1,5,5\n", "row 5, column time_s: 6.0 starts a target of under 0.3 s"),
        (CORNERS + "8,,5\n", "row 6, column x_px: an empty cell"),
        ("0,0.1,0.1\n2,0.9,0.9\n", "as in shares of the screen"),
        ("0,10,10\n", "It needs 4 places"),
    ],
)
def test_bad_targets_name_their_cause(tmp_path, rows, message):
    (tmp_path / "targets.csv").write_text("time_s,x_px,y_px\n" + rows)
    with pytest.raises(GazelineError, match=re.escape(message)):
        read_targets(tmp_path / "targets.csv", (1920, 1080))


def with_screen(tmp_path, columns, *first_rows):
    rows = CORNERS.splitlines()
    for index, cells in enumerate(first_rows):
        rows[index] += f",{cells}"
    path = tmp_path / "targets.csv"
    path.write_text("\n".join([f"time_s,x_px,y_px,{columns}", *rows]))
    return path


def test_the_table_may_state_its_screen(tmp_path):
    path = with_screen(tmp_path, "screen_width_px,screen_height_px", *["1920,1080"] * 4)
    table = read_targets(path)
    assert (table.screen_px, table.screen_mm) == ((1920, 1080), None)
    assert read_targets(path, (1920, 1080), (530, 298)).screen_mm == (530, 298)
    path = with_screen(tmp_path, "Screen Width mm,Screen Height mm", "530,298", ",", ",", ",")
    assert read_targets(path, (1920, 1080)).screen_mm == (530, 298)


@pytest.mark.parametrize(
    ("rows", "given", "message"),
    [
        ([","] * 4, None, "need their screen's size in pixels: --screen WxH"),
        (["1920,"] * 4, (1920, 1080), "only one of screen_width_px and screen_height_px"),
        (["1920,1080"] * 4, (2560, 1440), "but 2560×1440 was given"),
        (["1920,1080"] * 3 + ["1920,1200"], None, "row 5, column screen_height_px: 1200.0 differs"),
        (["0,1080"] * 4, None, "0.0 is not a size"),
        (["1280,1080"] * 4, None, "1800.0 is not from 0 to 1280"),
    ],
)
def test_a_doubtful_screen_is_refused(tmp_path, rows, given, message):
    path = with_screen(tmp_path, "screen_width_px,screen_height_px", *rows)
    with pytest.raises(GazelineError, match=re.escape(message)):
        read_targets(path, given)


@pytest.mark.parametrize("lag_s", [0, 0.2, -1.5, 2, 4])
def test_another_clock_is_noticed_and_measured(rng, lag_s):
    targets = [Target(point, 2 + 2 * at, 4 + 2 * at) for at, point in enumerate(GRID)]
    times_s = np.arange(0, 26, 0.04)
    looked = np.clip((times_s - lag_s - 2.25) // 2, 0, 8).astype(int)
    gaze_deg = rng.normal(np.array(GRID)[looked] / 50, 2)
    if abs(lag_s) < 0.5:
        assert require_same_clock(times_s, gaze_deg, targets) is None
        return
    with pytest.raises(GazelineError, match="added to their times") as error:
        require_same_clock(times_s, gaze_deg, targets)
    assert float(re.findall(r"with (\S+) s", str(error.value))[0]) == pytest.approx(lag_s, abs=0.15)
