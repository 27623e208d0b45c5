import os
import signal
from functools import partial

import cv2
import numpy as np
import polars as pl
import pytest
from footage import scene, write_model, write_video
from numpy.testing import assert_allclose
from support import command

from gazeline.errors import GazelineError
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.predict import predict
from gazeline.inference.rig import Rig
from gazeline.media.video import video_frames
from gazeline.refinement.refine import refine
from gazeline.storage.tables.logs import read_table


def test_the_woman_at_the_party_is_one_track_with_a_row_in_every_frame(
    iris_finder, shared, tmp_path
):
    estimator = GazeEstimator(iris_finder, Rig.of(screen_px=(1920, 1080)), smooth=True)
    summary = predict(shared / "faces/party.mp4", estimator, tmp_path / "party.parquet")
    table = read_table(tmp_path / "party.parquet")
    assert table.filter(pl.col("face_x_px") < 560)["person"].unique().to_list() == ["party face 1"]
    hers = table.filter(person="party face 1")
    assert (summary.frames, summary.problem) == (433, None)
    assert_allclose(hers["time_s"], np.arange(433) / 25)
    assert hers[:9]["note"].unique().to_list() == ["no face found"]  # a hand covers her
    assert hers[10:]["valid"].mean() > 0.85
    assert (table["valid"] == table["note"].is_null()).all()
    assert hers[[53, 86, 114, 158, 260]].select("blink", "valid").unique().rows() == [(True, False)]
    jitter = hers.filter("valid").select(pl.col("yaw_deg", "raw_yaw_deg").diff().abs().median())
    assert jitter["yaw_deg"][0] < 0.7 * jitter["raw_yaw_deg"][0]

    refined = refine(tmp_path / "party.parquet").table
    assert (refined["refined_x_px"].is_null() == table["x_px"].is_null()).all()
    assert refined["note"][0].startswith("no face found")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_the_overlay_keeps_the_video_s_times(iris_finder, portrait, tmp_path, suffix):
    times_s, faces = [0, 0.04, 0.5, 0.52], [[], *[[(320, 180, 200)]] * 3]
    video = write_video(tmp_path / "=a [1].mkv", [scene(portrait, *x) for x in faces], times_s)
    output, overlay = tmp_path / f"new [2]/gaze{suffix}", tmp_path / "new [2]/gaze.mp4"
    predict(video, GazeEstimator(iris_finder), output, overlay=overlay)
    table, frames = read_table(output), list(video_frames(overlay))
    assert table.select("person", "time_s").rows() == [("=a [1] face 1", x) for x in times_s]
    assert table["valid"].to_list() == [False, False, True, True]
    assert not {"x_px", "raw_yaw_deg"} & set(table.columns)
    assert "intrinsics" in table["caveat"][0]
    assert [frame.time_s for frame in frames] == times_s
    assert (np.abs(frames[3].image.astype(int) - (255, 215, 0)).max(2) < 60).sum() > 50
    assert set(output.parent.iterdir()) == {output, overlay}


def test_a_folder_gives_each_picture_its_own_people_and_reasons(iris_finder, portrait, tmp_path):
    folder, estimator = tmp_path / "photos", GazeEstimator(iris_finder)
    (folder / "old").mkdir(parents=True)
    two = scene(portrait, (150, 180, 120), (450, 180, 200))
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
def camera(portrait, monkeypatch):
    """It gives eight frames, and sends the signal `ending` with the fifth."""

    class Camera:
        reads, is_open, ending = 0, True, None

        def read(self):
            self.reads += 1
            if self.reads == 5 and self.ending:
                os.kill(os.getpid(), self.ending)
            return self.reads <= 8, scene(portrait, (320, 180, 200))[..., ::-1]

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
    iris_finder, camera, tmp_path, request, ending, handler, frames
):
    request.addfinalizer(partial(signal.signal, ending, signal.signal(ending, handler)))
    camera.ending = ending
    summary = predict(0, GazeEstimator(iris_finder), tmp_path / "a.csv", overlay=tmp_path / "a.mkv")
    assert (summary.interrupted, bool(summary.problem)) == (frames == 5, frames == 8)
    table = read_table(tmp_path / "a.csv")
    assert table["valid"].to_list() == [True] * frames
    assert (table["time_s"].diff()[1:] > 0).all()
    assert len(list(video_frames(tmp_path / "a.mkv"))) == frames
    assert not camera.is_open
    assert signal.getsignal(ending) is handler


@pytest.mark.usefixtures("camera")
def test_rows_that_xlsx_cannot_hold_are_kept(iris_finder, tmp_path, monkeypatch):
    monkeypatch.setattr("gazeline.storage.tables.workbook.MAX_ROWS", 7)
    (tmp_path / "a.1.parquet").write_text("an earlier one")
    summary = predict(0, GazeEstimator(iris_finder), tmp_path / "a.xlsx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.1.parquet", "a.2.parquet"]
    assert read_table(summary.table)["frame"].to_list() == list(range(8))
    assert "Camera 0 stopped" in summary.problem
    assert "xlsx holds 7 rows" in summary.problem


def test_a_cut_video_keeps_its_rows_and_fails(exported, face_model, shared, tmp_path):
    (tmp_path / "cut.mp4").write_bytes((shared / "faces/party.mp4").read_bytes()[:300_000])
    arguments = ("predict", "cut.mp4", "--model", exported, "-o", "a.csv")
    done = command(tmp_path, "gazeline", *arguments, check=False)
    last = (
        pl.read_csv(tmp_path / "a.csv")
        .filter(pl.col("note").ne_missing("damaged frame"))["frame"]
        .max()
    )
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
def test_a_fault_is_one_line_and_leaves_no_file(exported, face_model, tmp_path, arguments, message):
    for name in ("text.mp4", "text.png", "old.csv", "cut.onnx"):
        (tmp_path / name).write_text("notes")
    (tmp_path / "good.onnx").write_bytes(exported.read_bytes())
    (write_model(tmp_path / "cut") / "model.safetensors").write_text("notes")
    before = set(tmp_path.iterdir())
    done = command(tmp_path, "gazeline", *arguments.split(), check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert set(tmp_path.iterdir()) == before


def test_a_model_of_synthetic_eyes_is_refused_unless_the_user_insists(face_model, tmp_path):
    folder = write_model(tmp_path, synthetic=True)
    with pytest.raises(
        GazelineError, match=r"gazeline init ws --dataset columbia(?s:.*)--allow-syn"
    ):
        GazeEstimator(folder)
    assert "only synthetic eyes" in GazeEstimator(folder, allow_synthetic=True).caveat
