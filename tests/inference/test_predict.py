import itertools
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest
from drawn_face import Head, draw_heads
from footage import write_video
from numpy.testing import assert_allclose

from gazeline.errors import GazelineError
from gazeline.geometry.angles import angular_error_deg
from gazeline.inference.predict import predict
from gazeline.inference.rig import Rig
from gazeline.media.video import video_frames
from gazeline.refinement.refine import refine
from gazeline.storage.tables.logs import read_table


def test_a_video_gives_a_row_for_each_frame_with_its_gaze_its_point_and_its_blinks(
    new_estimator, tmp_path, rng
):
    true_deg = np.repeat([[-10.0, -10], [-10, 10]], 20, axis=0)
    jittered_deg = rng.normal(true_deg, 1)
    frames = [
        draw_heads(Head(290 + number, 180, 200, gaze_deg, eyes_closed=number in (12, 13)))
        for number, gaze_deg in enumerate(jittered_deg)
    ]
    video = write_video(tmp_path / "talk.mkv", [draw_heads(), *frames], codec="ffv1")
    estimator = new_estimator(Rig.of(screen_px=(1920, 1080)), smooth=True)
    summary = predict(video, estimator, tmp_path / "talk.parquet")
    table = read_table(summary.table)
    assert (summary.frames, summary.problem) == (41, None)
    # A new face counts from its second frame.
    assert summary.notes == {"talk face 1": {"no face found": 2, "eyes closed": 2, None: 37}}
    assert_allclose(table["time_s"], np.arange(41) / 25)
    assert table.filter("blink")["frame"].to_list() == [13, 14]

    valid = table.filter("valid")
    raw_deg = valid.select("raw_pitch_deg", "raw_yaw_deg").to_numpy()
    assert angular_error_deg(raw_deg, jittered_deg[valid["frame"] - 1]).max() < 3
    jitter = valid.select(pl.col("yaw_deg", "raw_yaw_deg").diff().abs().median())
    assert jitter["yaw_deg"][0] < 0.7 * jitter["raw_yaw_deg"][0]
    assert valid["x_px"][-1] > valid["x_px"][0] + 500  # image left is the screen's right

    refined = refine(summary.table).table
    assert (refined["refined_x_px"].is_null() == table["x_px"].is_null()).all()
    assert refined["note"][0].startswith("no face found")


def test_the_woman_at_the_party_is_one_track_with_a_row_in_every_frame(new_real_estimator, shared):
    estimator = new_real_estimator(smooth=True)
    frames = itertools.islice(video_frames(shared / "faces/party.mp4"), 120)
    rows = [(x.time_s, face) for x in frames for face in estimator.estimate(x.image, x.time_s)]
    on_her_side = [face for _, face in rows if face.face_x_px and face.face_x_px < 560]
    assert {face.person for face in on_her_side} == {"face 1"}
    assert_allclose([at_s for at_s, face in rows if face.person == "face 1"], np.arange(120) / 25)
    hers = [face for _, face in rows if face.person == "face 1"]
    assert {face.note for face in hers[:9]} == {"no face found"}  # a hand covers her
    assert np.mean([face.valid for face in hers[10:]]) > 0.85
    assert {(hers[number].blink, hers[number].valid) for number in (53, 86, 114)} == {(True, False)}
    yaws_deg = [(face.yaw_deg, face.raw_yaw_deg) for face in hers if face.valid]
    smooth_jitter_deg, raw_jitter_deg = np.median(np.abs(np.diff(yaws_deg, axis=0)), axis=0)
    assert smooth_jitter_deg < 0.7 * raw_jitter_deg


def test_a_folder_gives_each_picture_its_own_people_and_reasons(new_estimator, tmp_path):
    folder, estimator = tmp_path / "photos", new_estimator()
    (folder / "old").mkdir(parents=True)
    two = draw_heads((150, 180, 120), (450, 180, 200))
    cv2.imwrite(str(folder / "a.png"), two[..., ::-1])
    cv2.imwrite(str(folder / "old/a.png"), two[:20])
    (folder / "b.jpg").touch()
    predict(folder, estimator, folder / "gaze.csv", overlay=tmp_path / "drawn")
    assert read_table(folder / "gaze.csv").select("person", "image", "note").rows() == [
        ("a.png face 1", "a.png", None),
        ("a.png face 2", "a.png", None),
        ("b.jpg face 1", "b.jpg", "not a readable image"),
        ("old/a.png face 1", "old/a.png", "no face found"),
    ]
    assert len(list((tmp_path / "drawn").rglob("*.jpg"))) == 2
    for source, overlay, message in (
        (folder, folder / "drawn", "beside"),
        (folder / "a.png", folder / "a.png", "part of the input"),
        (folder / "a.png", tmp_path / "a.mp4", "ends in .png"),
    ):
        with pytest.raises(GazelineError, match=message):
            predict(source, estimator, tmp_path / "b.csv", overlay=overlay, force=True)


@pytest.fixture
def camera(monkeypatch):
    """This camera gives eight frames, and sends the signal `ending` with the fifth."""

    class Camera:
        reads, is_open, ending = 0, True, None

        def read(self):
            self.reads += 1
            if self.reads == 5 and self.ending:
                os.kill(os.getpid(), self.ending)
            return self.reads <= 8, draw_heads((320, 180, 200))[..., ::-1]

        def set(self, key, value):
            pass

        def release(self):
            self.is_open = False

    camera = Camera()
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: camera)
    return camera


@pytest.mark.parametrize(
    ("ending", "handler", "frames"),
    [
        (signal.SIGINT, signal.default_int_handler, 5),
        (signal.SIGHUP, signal.default_int_handler, 5),
        (signal.SIGHUP, signal.SIG_IGN, 8),  # under nohup, until the camera is lost
    ],
)
def test_a_camera_s_rows_are_saved_however_it_ends(
    new_estimator, camera, tmp_path, request, ending, handler, frames
):
    request.addfinalizer(partial(signal.signal, ending, signal.signal(ending, handler)))
    camera.ending = ending
    summary = predict(0, new_estimator(), tmp_path / "a.csv", overlay=tmp_path / "a.mkv")
    assert (summary.interrupted, bool(summary.problem)) == (frames == 5, frames == 8)
    table = read_table(tmp_path / "a.csv")
    assert table["valid"].to_list() == [True] * frames
    assert (table["time_s"].diff()[1:] > 0).all()
    assert len(list(video_frames(tmp_path / "a.mkv"))) == frames
    assert not camera.is_open
    assert signal.getsignal(ending) is handler


@pytest.mark.usefixtures("camera")
def test_rows_that_xlsx_cannot_hold_are_kept(new_estimator, tmp_path, monkeypatch):
    monkeypatch.setattr("gazeline.storage.tables.workbook.MAX_ROWS", 7)
    (tmp_path / "a.1.parquet").write_text("an earlier one")
    summary = predict(0, new_estimator(), tmp_path / "a.xlsx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.1.parquet", "a.2.parquet"]
    assert read_table(summary.table)["frame"].to_list() == list(range(8))
    assert "Camera 0 stopped" in summary.problem
    assert "xlsx holds 7 rows" in summary.problem


def test_a_cut_video_keeps_its_rows_and_fails(exported, gazeline, rng):
    frames = rng.integers(0, 256, (40, 64, 64, 3), np.uint8)
    video = write_video(Path("cut.mp4"), frames, options={"movflags": "faststart"})
    os.truncate(video, video.stat().st_size * 2 // 3)
    done = gazeline("predict", video, "--model", exported, "-o", "a.csv")
    last = pl.read_csv("a.csv").filter(pl.col("note").ne_missing("damaged frame"))["frame"].max()
    assert (done.returncode, last > 15) == (2, True)
    assert f"cut short after frame {last}, at " in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict 97 --model good.onnx -o a.csv", "Camera 97 is missing"),
        ("predict text.mp4 --model good.onnx -o a.csv --overlay a.mp4", "text.mp4 is no video"),
        ("predict text.png --model good.onnx -o a.csv", "text.png is not a readable image"),
        ("predict text.mp4 --model cut.onnx -o a.csv", "cut.onnx is damaged"),
        ("predict text.mp4 --model good.onnx -o old.csv", "old.csv exists"),
        ("export cut -o a.onnx", "cut is damaged"),
    ],
)
def test_a_fault_is_one_line_and_leaves_no_file(exported, gazeline, tmp_path, arguments, message):
    for name in ("text.mp4", "text.png", "old.csv", "cut.onnx"):
        (tmp_path / name).write_text("notes")
    (tmp_path / "good.onnx").write_bytes(exported.read_bytes())
    shutil.copytree(exported.with_name("model"), tmp_path / "cut")
    (tmp_path / "cut/model.safetensors").write_text("notes")
    before = set(tmp_path.iterdir())
    done = gazeline(*arguments.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert set(tmp_path.iterdir()) == before
