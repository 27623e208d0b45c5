import re

import numpy as np
import polars as pl
import pytest
from drawn_face import DrawnFaceFinder, Head, draw_heads
from footage import DrawnIrisFinder, looking_eyes, write_video
from numpy.testing import assert_allclose

from gazeline.errors import GazelineError
from gazeline.geometry.screen import point_px
from gazeline.inference.calibration import calibrate
from gazeline.inference.face_gaze import combine_eyes
from gazeline.inference.profile import Profile, correct_eyes
from gazeline.inference.rig import Rig
from gazeline.inference.target_fit import TargetFit

RIG = Rig.of(screen_px=(1920, 1080), screen_mm=(520, 292))
SCREEN, HEAD_MM = RIG.screen(), np.array([0.0, 100, 600])
GRID = [(x, y) for y in (100, 540, 980) for x in (100, 960, 1820)]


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
    corrections = TargetFit.of(looks, SCREEN).corrections()
    for target_px in rng.uniform(0, SCREEN.size_px, (20, 2)):
        head_mm, turn = HEAD_MM + rng.choice([-50, 50], 3), rng.uniform(-0.4, 0.4, 3)
        eyes = looking_eyes(SCREEN.to_camera_mm(target_px), head_mm, turn, biased)
        ray = combine_eyes(correct_eyes(eyes, corrections))
        assert_allclose(
            point_px(SCREEN.projection(ray.origin_mm), ray.gaze_deg), target_px, atol=15
        )


def test_a_target_never_shapes_its_own_score():
    looks = looks_at(GRID, biased)
    looks[GRID[4]] = looks_at([(1260, 540)], biased)[1260, 540]
    errors = TargetFit.of(looks, SCREEN).errors
    assert errors[4].error_px[1] == pytest.approx(300, abs=1)
    assert all(each.error_px[1] < each.error_px[0] / 2 for each in errors[:4])


def test_a_fit_that_is_worse_than_none_on_left_out_targets_is_not_kept():
    # The errors cancel, so the offset of any three corners moves the fourth further off.
    corners = [GRID[0], GRID[2], GRID[8], GRID[6]]
    looks = {}
    for point, error_deg in zip(corners, [1, -1, 1, -1], strict=True):
        looks |= looks_at([point], lambda side, gaze_deg, up=error_deg: gaze_deg + (up, 0))  # noqa: RUF005
    fit = TargetFit.of(looks, SCREEN)
    assert fit.error_deg == pytest.approx((1, 4 / 3), abs=0.02)
    assert fit.corrections() == fit.corrections(without_px=corners[0]) == {}
    assert "not kept, since it errs by 1.3°" in fit.warning
    assert "poor" not in fit.warning


def test_a_poor_fit_is_called_poor_and_a_good_one_is_not(rng):
    assert TargetFit.of(looks_at(GRID, biased), SCREEN).warning is None
    noisy = looks_at(GRID, lambda side, gaze_deg: rng.normal(gaze_deg + 10, 8))
    fit = TargetFit.of(noisy, SCREEN)
    assert set(fit.corrections()) == {"left", "right"}
    assert fit.warning.startswith("The calibration is poor")


@pytest.mark.parametrize(
    ("signs", "message"), [([1, -1], "--mirrored"), ([-1, 1], "from the top"), (0, "do not follow")]
)
def test_eyes_that_do_not_follow_the_targets_are_refused(rng, signs, message):
    with pytest.raises(GazelineError, match=message):
        TargetFit.of(looks_at(GRID, lambda side, gaze_deg: rng.normal(gaze_deg * signs, 1)), SCREEN)


def test_a_profile_never_decides_whether_another_input_is_mirrored():
    rig = RIG.model_copy(update={"mirrored": True})
    profile = Profile(person="ann", model="", rig=rig, corrections={}, targets=[])
    with pytest.raises(GazelineError, match="--no-mirrored"):
        profile.complete_rig(Rig.of())
    assert profile.complete_rig(Rig.of(mirrored=False)) == RIG.model_copy(
        update={"mirrored": False}
    )


def misreading_frame(target_px, x_px=320):
    """Return a frame of someone whose eyes seem to look 200 px to the left of `target_px`."""
    seeming_mm = SCREEN.to_camera_mm(np.subtract(target_px, [200, 0]))
    return draw_heads(Head(x_px, 180, 180, target_mm=seeming_mm))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """A video of five targets, each 0.4 s long, and their table."""
    folder = tmp_path_factory.mktemp("recording")
    targets_px = [(500, 200), (1600, 200), (1000, 450), (500, 700), (1600, 700)]
    frames = np.repeat([misreading_frame(target_px) for target_px in targets_px], 10, axis=0)
    rows = [f"{0.4 * number:.1f},{x},{y}\n" for number, (x, y) in enumerate(targets_px)]
    (folder / "targets.csv").write_text("time_s,x_px,y_px\n" + "".join(rows))
    return write_video(folder / "ann.mkv", frames, codec="ffv1"), folder / "targets.csv"


def test_a_profile_from_a_recording_puts_later_points_on_their_target(
    recording, model, new_estimator, tmp_path
):
    profile = calibrate(*recording, model, RIG, face_model=DrawnFaceFinder())
    before_px, after_px = np.mean([target.error_px for target in profile.targets], 0)
    assert (len(profile.targets), before_px) == (5, pytest.approx(200, abs=30))
    assert after_px < 50
    profile.save(tmp_path / "ann.json")
    assert Profile.load(tmp_path / "ann.json") == profile
    (face,) = new_estimator(profile=tmp_path / "ann.json").estimate(
        misreading_frame((1200, 300), x_px=380)
    )
    assert face.person == "ann"
    assert_allclose([face.raw_x_px, face.raw_y_px], [1000, 300], atol=50)
    assert_allclose([face.x_px, face.y_px], [1200, 300], atol=50)

    model.digest = "other weights"
    with pytest.raises(GazelineError, match="made with another model"):
        new_estimator(profile=profile)
    (tmp_path / "ann.json").write_text('{"format_version": 1, "person": "ann"}')
    with pytest.raises(GazelineError, match=r"ann\.json is damaged"):
        Profile.load(tmp_path / "ann.json")


def test_a_mirrored_recording_is_noticed(recording, model):
    mirrored = RIG.model_copy(update={"mirrored": True})
    with pytest.raises(GazelineError, match="move left as the targets move right"):
        calibrate(*recording, model, mirrored, face_model=DrawnFaceFinder())


def test_times_in_milliseconds_are_explained(recording, model, tmp_path):
    rows = "".join(f"{400 * at},{100 * at},100\n" for at in range(5))
    (tmp_path / "ms.csv").write_text("time_s,x_px,y_px\n" + rows)
    with pytest.raises(
        GazelineError, match=r"ends at 2\.0 s, and the last target starts at 1600 s"
    ):
        calibrate(recording[0], tmp_path / "ms.csv", model, RIG, face_model=DrawnFaceFinder())


def test_the_commands_make_and_use_a_profile(recording, exported, gazeline, monkeypatch):
    monkeypatch.setattr("gazeline.inference.estimator.OnnxModel", DrawnIrisFinder)
    rig = ("--screen", "1920x1080", "--screen-mm", "520x292")
    done = gazeline("calibrate", *recording, "--model", exported, *rig, "-o", "ann.json")
    assert re.search(r"Mean +\d+ +[\d.]+° +\d+ px +[\d.]+° +\d+ px", done.stdout), done.stderr
    # The folder and its exported file are one model.
    folder = exported.with_name("model")
    gazeline("predict", recording[0], "--model", folder, "--profile", "ann.json", "-o", "a.csv")
    table = pl.read_csv("a.csv")
    assert table.select("person", "screen_width_mm").unique().rows() == [("ann", 520)]
    assert (table["x_px"] - table["raw_x_px"]).mean() == pytest.approx(200, abs=30)
