import re

import numpy as np
import polars as pl
import pytest
from footage import IrisFinder, looking_eyes, scene, write_model, write_video
from numpy.testing import assert_allclose
from support import command

from gazeline.errors import GazelineError
from gazeline.geometry.screen import point_px
from gazeline.inference.calibration import calibrate, fit, left_out_errors
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.following import require_same_clock
from gazeline.inference.profile import Profile, corrected
from gazeline.inference.reading import ray_of
from gazeline.inference.rig import Rig
from gazeline.inference.targets import Target, read_targets
from gazeline.media.video import video_frames

RIG = Rig.of(screen_px=(1920, 1080), screen_mm=(520, 292))
SCREEN, HEAD_MM = RIG.screen(), np.array([0.0, 100, 600])
GRID = [(x, y) for y in (100, 540, 980) for x in (100, 960, 1820)]
CORNERS = "0,100,100\n2,1800,100\n4,100,900\n6,1800,900\n"


def biased(side, gaze_deg):
    return gaze_deg * [0.7, 1.1] + ([3, 4] if side == "left" else [2, -1])


def looks_at(points, distort, frames=10):
    return {
        point: [
            looking_eyes(SCREEN.to_camera_mm(point), HEAD_MM, distort=distort)
            for _ in range(frames)
        ]
        for point in points
    }


def test_a_fit_undoes_each_eye_s_bias_and_holds_when_the_head_moves_and_rolls(rng):
    looks = looks_at(GRID, lambda side, gaze_deg: rng.normal(biased(side, gaze_deg), 0.3))
    looks[GRID[0]][:3] = looks[GRID[8]][:3]  # a glance away
    looks[GRID[2]] = looks[GRID[1]]  # a missed target
    corrections = fit(looks, SCREEN)
    for target_px in rng.uniform(0, SCREEN.size_px, (20, 2)):
        head_mm, turn = HEAD_MM + rng.choice([-50, 50], 3), rng.uniform(-0.4, 0.4, 3)
        eyes = looking_eyes(SCREEN.to_camera_mm(target_px), head_mm, turn, biased)
        ray = ray_of([corrected(eye, corrections) for eye in eyes])
        assert_allclose(
            point_px(SCREEN.projection(ray.origin_mm), ray.gaze_deg), target_px, atol=15
        )


def test_a_target_never_shapes_its_own_score():
    looks = looks_at(GRID, biased)
    looks[GRID[4]] = looks_at([(1260, 540)], biased)[1260, 540]
    errors = left_out_errors(looks, SCREEN)
    assert errors[4].error_px[1] == pytest.approx(300, abs=1)
    assert all(each.error_px[1] < each.error_px[0] / 2 for each in errors[:4])


@pytest.mark.parametrize(
    ("signs", "message"), [([1, -1], "--mirrored"), ([-1, 1], "from the top"), (0, "do not follow")]
)
def test_eyes_that_do_not_follow_the_targets_are_refused(rng, signs, message):
    with pytest.raises(GazelineError, match=message):
        fit(looks_at(GRID, lambda side, gaze_deg: rng.normal(gaze_deg * signs, 1)), SCREEN)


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


def test_a_profile_never_decides_whether_another_input_is_mirrored():
    rig = RIG.model_copy(update={"mirrored": True})
    profile = Profile(person="ann", model="", rig=rig, corrections={}, targets=[])
    with pytest.raises(GazelineError, match="--no-mirrored"):
        profile.rig_with(Rig.of())
    assert profile.rig_with(Rig.of(mirrored=False)) == RIG.model_copy(update={"mirrored": False})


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
    assert read_targets(tmp_path / "targets.csv", (1920, 1080)) == [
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


@pytest.fixture(scope="module")
def recorded(iris_finder, portrait, tmp_path_factory):
    """A head with fixed eyes at five places, and targets that are all 200 px off its gaze."""
    folder = tmp_path_factory.mktemp("recorded")
    places = [(300, 180), (320, 160), (340, 190), (310, 200), (330, 170)]
    images = [scene(portrait, (*place, 200)) for place in places for _ in range(10)]
    video = write_video(folder / "ann.mp4", images)
    rig = Rig.of(screen_px=(4000, 4000), screen_mm=(1000, 1000), camera_at_mm=(500, 500))
    estimator = GazeEstimator(iris_finder, rig)
    faces = [estimator.estimate(x.image, x.time_s)[0] for x in video_frames(video)][7::10]
    rows = [(0.4 * at, face.x_px + 200, face.y_px) for at, face in enumerate(faces)]
    pl.DataFrame(rows, ["time_s", "x_px", "y_px"], orient="row").write_csv(folder / "targets.csv")
    return video, folder / "targets.csv", rig


def test_a_profile_from_a_recording_moves_later_points(recorded, iris_finder, portrait, tmp_path):
    video, targets, rig = recorded
    profile = calibrate(video, targets, iris_finder, rig)
    before_px, after_px = np.mean([target.error_px for target in profile.targets], 0)
    assert (len(profile.targets), before_px) == (5, pytest.approx(200, abs=10))
    assert after_px < 40
    profile.save(tmp_path / "ann.json")
    assert Profile.load(tmp_path / "ann.json") == profile
    estimator = GazeEstimator(iris_finder, profile=tmp_path / "ann.json")
    (face,) = estimator.estimate(scene(portrait, (320, 180, 200), (60, 60, 70)))
    assert face.person == "ann"
    assert_allclose([face.x_px - face.raw_x_px, face.y_px - face.raw_y_px], [200, 0], atol=30)

    with pytest.raises(GazelineError, match="made with another model"):
        GazeEstimator(IrisFinder(write_model(tmp_path / "other", seed=1)), profile=profile)
    (tmp_path / "ann.json").write_text('{"format_version": 1, "person": "ann"}')
    with pytest.raises(GazelineError, match=r"ann\.json is damaged"):
        Profile.load(tmp_path / "ann.json")


def test_times_in_milliseconds_are_explained(recorded, iris_finder, tmp_path):
    video, _, rig = recorded
    rows = "".join(f"{400 * at},{100 * at},100\n" for at in range(5))
    (tmp_path / "ms.csv").write_text("time_s,x_px,y_px\n" + rows)
    with pytest.raises(
        GazelineError, match=r"ends at 2\.0 s, and the last target starts at 1600 s"
    ):
        calibrate(video, tmp_path / "ms.csv", iris_finder, rig)


def test_the_commands_make_and_use_a_profile(recorded, exported, tmp_path):
    video, targets, _ = recorded
    rig = ("--screen", "4000x4000", "--screen-mm", "1000x1000", "--camera-at", "500,500")
    model = ("--model", exported)
    done = command(
        tmp_path, "gazeline", "calibrate", video, targets, *model, *rig, "-o", "ann.json"
    )
    assert re.search(r"Mean +\d+ +[\d.]+° +\d+ px +[\d.]+° +\d+ px", done.stdout)
    # The folder and its exported file are one model.
    model = ("--model", exported.with_name("model"))
    command(tmp_path, "gazeline", "predict", video, *model, "--profile", "ann.json", "-o", "a.csv")
    table = pl.read_csv(tmp_path / "a.csv")
    assert table.select("person", "screen_width_mm").unique().rows() == [("ann", 1000)]
    assert (table["x_px"] != table["raw_x_px"]).all()
