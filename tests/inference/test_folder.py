import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from drawn_face import DrawnFaceFinder, Head, draw_heads
from footage import DrawnIrisFinder, write_video
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from gazeline.errors import GazelineError
from gazeline.evaluation.table import evaluate_table
from gazeline.geometry.angles import angular_error_deg
from gazeline.geometry.camera import Camera
from gazeline.inference import readings
from gazeline.inference.calibration import calibrate
from gazeline.inference.predict import predict
from gazeline.inference.rig import Rig
from gazeline.media.recordings import find_recordings
from gazeline.storage.tables.formats import write_table
from gazeline.storage.tables.logs import read_table

RIG = Rig.of(screen_mm=(520, 292))  # The size in pixels is in the targets' tables.
SCREEN = RIG.with_screen((1920, 1080), RIG.screen_mm).screen()
TARGETS_PX = [(500, 200), (1600, 200), (1000, 450), (500, 700), (1600, 700)]
BIAS_PX = np.array([-200, 0])


def write_recording(path, seeming_px, targets_px=None):
    """Write six frames, of 0.1 s each, of eyes that seem to look at each point."""
    path.parent.mkdir(parents=True, exist_ok=True)
    heads = [Head(160, 120, 180, target_mm=SCREEN.to_camera_mm(point)) for point in seeming_px]
    frames = np.repeat([draw_heads(head, size_px=(320, 240)) for head in heads], 6, axis=0)
    write_video(path, frames, np.arange(len(frames)) / 10, codec="ffv1")
    if targets_px:
        write_targets(path.with_suffix(".targets.csv"), targets_px)


def write_targets(path, targets_px):
    rows = [
        f"{0.6 * at:.1f},{0.6 * at + 0.6:.1f},{x},{y},1920,1080\n"
        for at, (x, y) in enumerate(targets_px)
    ]
    path.write_text("time_s,end_s,x_px,y_px,screen_width_px,screen_height_px\n" + "".join(rows))


@pytest.fixture(scope="module")
def _study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_recording(folder / "ann/1.mkv", TARGETS_PX + BIAS_PX, TARGETS_PX)
    write_recording(folder / "ann/2.mkv", [(1200, 300) + BIAS_PX])  # noqa: RUF005
    write_recording(folder / "=bo.mkv", [(1200, 300)])
    return folder


@pytest.fixture
def study(_study, tmp_path):
    """Ann has a session with targets and one without, and Bo has one short video."""
    return shutil.copytree(_study, tmp_path / "study")


@pytest.fixture
def run(new_estimator, tmp_path):
    """Predict in this process, and return the summary and the table."""

    def run(source, rig=RIG, **options):
        estimator = new_estimator(rig, **options)
        summary = predict(source, estimator, tmp_path / "gaze.parquet", workers=1, force=True)
        return summary, read_table(summary.table)

    return run


def points_px(rows, prefix=""):
    return rows.select(f"{prefix}x_px", f"{prefix}y_px").to_numpy()


def test_a_folder_gives_one_table_in_which_each_person_with_targets_is_calibrated(
    study, run, tmp_path
):
    summary, table = run(study)
    assert (summary.frames, summary.problem) == (42, None)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gaze.parquet", "study"]
    kinds = table.select("person", "session", "calibrated").unique(maintain_order=True)
    assert kinds.rows() == [("=bo", None, False), ("ann", "1", True), ("ann", "2", True)]
    bo, first, second = table.partition_by("session")

    assert first["frame"].to_list() == list(range(30))
    assert first["true_x_px"].is_not_null().to_list() == [False, False, False, True, True, True] * 5
    settled = first.drop_nulls("true_x_px")
    assert_allclose(points_px(settled, "true_"), np.repeat(TARGETS_PX, 3, axis=0))
    raw_px, left_out_px = (
        np.abs(points_px(settled, prefix) - points_px(settled, "true_")).mean()
        for prefix in ("raw_", "")
    )
    assert left_out_px < raw_px / 2
    errors_deg = angular_error_deg(
        settled.select("pitch_deg", "yaw_deg"), settled.select("true_pitch_deg", "true_yaw_deg")
    )
    assert errors_deg.mean() == pytest.approx(summary.recordings[1].error_deg[1])
    assert_allclose(first["viewing_distance_mm"], first["origin_z_mm"])

    # Her other session takes her screen and her fit, and Bo's takes nothing of hers.
    assert_allclose(points_px(second), [(1200, 300)] * 6, atol=80)
    assert_allclose(points_px(second, "raw_"), [(1000, 300)] * 6, atol=80)
    assert second["true_x_px"].is_null().all()
    assert (bo["x_px"].is_null() & bo["yaw_deg"].is_not_null() & bo["valid"]).all()


def test_a_target_shapes_no_point_while_it_is_shown(study, run):
    # This move is too small for the fit to drop the target, so it shapes all the other points.
    _, before = run(study / "ann/1.m*", smooth=True)
    write_targets(study / "ann/1.targets.csv", [(520, 220), *TARGETS_PX[1:]])
    _, after = run(study / "ann/1.m*", smooth=True)
    is_moved = (points_px(before) != points_px(after)).any(axis=1)
    assert is_moved.tolist() == [False] * 6 + [True] * 24


def test_a_recording_has_the_rows_that_it_would_have_alone(study, run, model):
    video = study / "ann/1.mkv"
    profile = calibrate(video, model=model, rig=RIG, person="ann", face_model=DrawnFaceFinder())
    _, alone = run(video, profile=profile, smooth=True)
    _, together = run(study / "ann", profile=profile, smooth=True)
    assert together.select("person", "session").unique().sort("session").rows() == [
        ("ann", "1"),
        ("ann", "2"),
    ]
    assert_frame_equal(together.filter(session="1").select(alone.columns), alone, check_exact=True)


def test_damaged_files_are_named_and_everything_else_is_done(study, run, tmp_path):
    (study / "cy.mp4").write_text("notes")
    (study / "gone.mp4").symlink_to("nowhere.mp4")
    (study / "=bo.targets.csv").write_text("time_s,x_px,y_px\n0,left,top\n")
    cut = Path(shutil.copy(study / "ann/1.mkv", study / "di.mkv"))
    os.truncate(cut, cut.stat().st_size // 2)
    shutil.copy(study / "ann/1.mkv", study / "ed.mkv")
    write_targets(study / "ed.targets.csv", [(1920 - x, y) for x, y in TARGETS_PX])
    summary, table = run(study)
    for name in ("cy.mp4", "gone.mp4", "=bo.targets.csv", "di.mkv"):
        assert str(study / name) in summary.problem
    calibrated = {each.recording.name: each.calibrated for each in summary.recordings}
    assert calibrated == {"=bo": False, "ann/1": True, "ann/2": True, "di": False, "ed": False}
    assert 5 < len(table.filter(person="di")) < 25
    # Eyes that do not follow their targets keep their truth, so that a report can flag them.
    ed = table.filter(person="ed")
    assert ed["true_x_px"].count() == 15
    assert ed["caveat"][0].startswith("ed: No fit was made. The eyes move left as the targets")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gaze.parquet", "study"]


def test_a_folder_that_can_give_nothing_is_refused_and_leaves_nothing(study, run, tmp_path):
    for name in ("ann/1", "=bo"):
        rows = [f"{at},{x},{y}\n" for at, (x, y) in enumerate(TARGETS_PX)]
        (study / f"{name}.targets.csv").write_text("time_s,x_px,y_px\n" + "".join(rows))
    with pytest.raises(GazelineError, match=r"No table of targets can be used.* --screen WxH"):
        run(study)
    (study / "cy.mp4").touch()
    with pytest.raises(GazelineError, match=r"No video can be read.*cy\.mp4"):
        run(study / "*.mp4", Rig())
    assert list(tmp_path.iterdir()) == [study]


@pytest.fixture
def opened(monkeypatch):
    """The names of the videos that were decoded. Ctrl-C strikes in the one named `stop_in`."""

    class Opened(list):
        stop_in = None

    def video_frames(path, label, original=readings.video_frames):
        names.append(label)
        for number, frame in enumerate(original(path)):
            if label == names.stop_in and number == 2:
                names.stop_in = None
                raise KeyboardInterrupt
            yield frame

    names = Opened()
    monkeypatch.setattr(readings, "video_frames", video_frames)
    return names


@pytest.fixture
def interrupted(study, run, opened, tmp_path):
    opened.stop_in = "ann/2"
    with pytest.raises(KeyboardInterrupt):
        run(study)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gaze.unfinished", "study"]
    opened.clear()


@pytest.mark.usefixtures("interrupted")
def test_an_interrupted_run_continues_with_today_s_videos_and_targets(study, run, opened, tmp_path):
    write_targets(study / "ann/1.targets.csv", [(x, y + 100) for x, y in TARGETS_PX])
    old = (study / "=bo.mkv").stat()
    write_recording(study / "=bo.mkv", [(300, 300)])
    os.utime(study / "=bo.mkv", ns=(old.st_atime_ns, old.st_mtime_ns))
    _, continued = run(study)
    assert opened == ["=bo", "ann/2"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gaze.parquet", "study"]
    assert_frame_equal(continued, run(study)[1], check_exact=True)


def test_a_reading_is_not_reused_with_another_model_camera_or_mirroring(
    study, new_estimator, model, tmp_path
):
    (recording,) = find_recordings(study / "=*")

    def is_reused(**rig):
        estimator = new_estimator(Rig(**rig)).plain("bo")
        settings = readings.settings_digest(estimator)
        return readings.read_recording(recording, estimator, settings, tmp_path).is_reused

    assert [is_reused(), is_reused(screen_px=(800, 600))] == [False, True]
    assert not is_reused(mirrored=True)
    assert not is_reused(lens=Camera.guessed(320, 240))
    model.card = model.card | {"weights_sha256": "other weights"}
    assert not is_reused()


def test_a_user_s_own_file_among_the_readings_is_kept(study, run, tmp_path):
    (tmp_path / "gaze.unfinished").mkdir()
    (tmp_path / "gaze.unfinished/notes.parquet").touch()
    _, table = run(study / "=*", Rig())
    assert [path.name for path in (tmp_path / "gaze.unfinished").iterdir()] == ["notes.parquet"]
    assert not {"x_px", "true_x_px", "raw_yaw_deg", "calibrated"} & set(table.columns)


def test_the_command_gives_the_same_table_from_several_processes_and_a_report(
    study, run, exported, gazeline, monkeypatch
):
    monkeypatch.setattr("gazeline.inference.estimator.OnnxModel", DrawnIrisFinder)
    (study / "cy.mp4").write_text("notes")
    cv2.imwrite(str(study / "stimulus.png"), draw_heads())
    options = ["--model", exported, "--screen-mm", "520x292", "--workers", 2, "--report", "a.html"]
    done = gazeline("predict", *study.iterdir(), *options, "-o", "a.parquet")  # as a shell lists *
    assert done.returncode == 2
    assert "[4/4]" in done.stderr
    assert "cy.mp4 is no video" in done.stderr.splitlines()[-1]
    assert "Left-out error" in done.stdout
    assert "=bo" in Path("a.html").read_text(encoding="utf-8")
    assert_frame_equal(read_table(Path("a.parquet")), run(study)[1], check_exact=True)


def test_the_table_is_judged_alike_in_every_format(study, run, tmp_path):
    _, table = run(study)
    wanted = evaluate_table(table)
    for name in ("saved.csv", "saved.xlsx"):
        write_table(table, tmp_path / name)
        found = evaluate_table(tmp_path / name)
        assert found["screen"]["error_cm"] == pytest.approx(wanted["screen"]["error_cm"], rel=1e-3)
        assert found["quality"]["median"] == pytest.approx(wanted["quality"]["median"], abs=0.01)


def test_workers_need_no_guard_in_a_script_and_end_when_it_is_killed(tmp_path):
    script = """
import os, time
from gazeline.inference.workers import in_processes

def work(number):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(3600)

list(in_processes(work, [1, 2], 2))
"""
    (tmp_path / "script.py").write_text(script)
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        workers = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]
        parent.send_signal(signal.SIGKILL)
        try:
            # The pipe closes only when every process that inherited it has ended.
            assert parent.communicate(timeout=120)[0] == b""
        finally:
            for worker in filter(psutil.Process.is_running, workers):
                worker.kill()
