"""Whatever befalls `predict`, it costs no rows and no earlier file, and leaves nothing behind."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import polars as pl
import pytest
from footage import write_video

from gazeline.inference.predict import predict
from gazeline.media.video import video_frames
from gazeline.storage.tables.formats import write_table
from gazeline.storage.tables.logs import read_table


@pytest.fixture
def estimator(new_estimator, tmp_path, monkeypatch):
    """This estimator looks for no faces, which is quick. The current folder is now `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    return new_estimator(face_model=SimpleNamespace(detect=lambda image, window: []))


def noise(count, height_px=64, width_px=64):
    return np.random.default_rng(0).integers(0, 255, (count, height_px, width_px, 3), np.uint8)


def names():
    return sorted(path.name for path in Path().iterdir())


@contextmanager
def files_limited_to(size_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def at_frame(estimator, number, action):
    without_face, numbers = estimator.without_face, itertools.count()

    def acting(note):
        if next(numbers) == number:
            action()
        return without_face(note)

    estimator.without_face = acting


def test_a_video_too_wide_for_an_overlay_still_gets_its_table(estimator):
    write_video("wide.mkv", noise(3, 16, 20_000), codec="ffv1")
    summary = predict("wide.mkv", estimator, "a.csv", overlay="a.mp4")
    assert len(read_table(Path("a.csv"))) == 3
    assert "overlay a.mp4 failed" in summary.problem
    assert names() == ["a.csv", "wide.mkv"]


@pytest.mark.parametrize("overlay", ["a.mp4", "a.mkv"])
def test_an_overlay_that_outgrows_the_disk_costs_no_row_and_no_earlier_overlay(estimator, overlay):
    write_video("in.mkv", noise(300))
    Path(overlay).write_text("earlier")
    with files_limited_to(100_000):
        summary = predict("in.mkv", estimator, "a.csv", overlay=overlay, force=True)
    assert read_table(Path("a.csv"))["frame"].cast(int).to_list() == list(range(300))
    assert f"overlay {overlay}" in summary.problem
    assert (names(), Path(overlay).read_text()) == (["a.csv", overlay, "in.mkv"], "earlier")


def test_a_picture_that_cannot_be_drawn_costs_no_row(estimator):
    for folder in ("photos", "drawn/1.png.jpg"):
        Path(folder).mkdir(parents=True)
    for number, image in enumerate(noise(3)):
        cv2.imwrite(f"photos/{number}.png", image)
    summary = predict("photos", estimator, "a.csv", overlay="drawn", force=True)
    assert len(read_table(Path("a.csv"))) == 3
    assert "failed at 1.png" in summary.problem


@pytest.mark.parametrize("output", ["a.csv", "a.xlsx"])
def test_rows_that_outgrow_the_disk_are_kept_as_far_as_they_came(estimator, output):
    write_video("in.mkv", noise(600, 16, 16))
    with files_limited_to(25_000):
        summary = predict("in.mkv", estimator, output)
    assert summary.problem
    assert read_table(summary.table)["frame"].to_list() == list(range(512))
    assert names() == ["a.1.parquet", "in.mkv"]


def test_rows_come_back_from_the_scratch_file_exactly(estimator):
    estimator.person = '"a",\r\n=b'
    write_video("in.mkv", noise(300, 16, 16))
    table = read_table(predict("in.mkv", estimator, "a.parquet").table)
    assert table["time_s"].to_list() == [frame.time_s for frame in video_frames(Path("in.mkv"))]
    assert table.select("person", "image", "valid").unique().rows() == [
        (estimator.person, None, False)
    ]


@pytest.mark.parametrize("ending", ["cut", "interrupted"])
def test_short_outputs_go_beside_complete_ones(estimator, capsys, ending):
    video = write_video(Path("in.mkv"), noise(40))
    predict(video, estimator, "a.csv", overlay="a.mp4")
    complete = [Path(name).read_bytes() for name in ("a.csv", "a.mp4")]
    if ending == "cut":
        os.truncate(video, video.stat().st_size // 2)
    else:
        at_frame(estimator, 9, lambda: os.kill(os.getpid(), signal.SIGTERM))
    summary = predict(video, estimator, "a.csv", overlay="a.mp4", force=True)
    assert [Path(name).read_bytes() for name in ("a.csv", "a.mp4")] == complete
    assert (summary.table.name, len(read_table(summary.table))) == ("a.1.csv", summary.frames)
    assert 5 < len(list(video_frames(Path("a.1.mp4")))) < 40
    said = capsys.readouterr().err
    assert ("a.1.csv" in said, "a.1.mp4" in said) == (True, True)


KILLED = """
import itertools, os, signal, sys
from types import SimpleNamespace
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.predict import predict

def without_face(note, numbers=itertools.count()):
    if next(numbers) > 275:
        os.kill(os.getpid(), signal.SIGKILL)
    return GazeEstimator.without_face(estimator, note)

estimator = GazeEstimator(sys.argv[1], face_model=SimpleNamespace(detect=lambda image, window: []))
estimator.without_face = without_face
predict("in.mkv", estimator, "a.csv", overlay="a.mp4")
"""


@pytest.mark.usefixtures("estimator")
def test_a_kill_leaves_nothing_behind(exported):
    write_video("in.mkv", noise(300))
    done = subprocess.run([sys.executable, "-c", KILLED, exported], check=False)
    assert (done.returncode, names()) == (-signal.SIGKILL, ["in.mkv"])


ON_A_SMALL_DISK = """
import os, sys
from types import SimpleNamespace
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.predict import predict
from gazeline.storage.tables.logs import read_table

estimator = GazeEstimator(sys.argv[1], face_model=SimpleNamespace(detect=lambda image, window: []))
for source, output, overlay in (("in.mkv", "a.csv", "a.mp4"), ("photos", "a.parquet", "drawn")):
    summary = predict(source, estimator, f"disk/{output}", overlay=f"disk/{overlay}")
    files = [name for _, _, names in os.walk("disk") for name in names]
    print(len(read_table(summary.table)), *files, "overlay" in summary.problem)
    summary.table.unlink()
"""


@pytest.mark.usefixtures("estimator")
def test_an_overlay_that_fills_the_disk_gives_way_to_the_table(exported, capfd):
    for folder in ("disk", "photos"):
        Path(folder).mkdir()
    # The mount is in a namespace of its own, and ends with the process.
    script = 'mount -t tmpfs -o size=200k none disk && exec "$@"'
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], check=False).returncode:
        pytest.skip("cannot mount a small disk")
    write_video("in.mkv", noise(600))
    for number, image in enumerate(noise(100)):
        cv2.imwrite(f"photos/{number}.png", image)
    shown = subprocess.check_output(
        [*mounted, sys.executable, "-c", ON_A_SMALL_DISK, exported], text=True
    )
    assert shown.splitlines() == ["600 a.csv True", "100 a.parquet True"]
    assert "Traceback" not in capfd.readouterr().err


def test_the_rows_of_a_workbook_wait_in_no_file_that_a_kill_would_leave(tmp_path, monkeypatch):
    table, seen = pl.DataFrame({"person": ["a", "b"], "yaw_deg": [1.5, 2.5]}), []
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))

    def watched_rows(_):
        for row in [("a", 1.5), ("b", 2.5)]:
            yield row
            seen.append(list((tmp_path / "scratch").iterdir()))

    with monkeypatch.context() as patch:
        patch.setattr(pl.DataFrame, "iter_rows", watched_rows)
        write_table(table, tmp_path / "a.xlsx")
    assert seen == [[], []]
    assert read_table(tmp_path / "a.xlsx").equals(table)
