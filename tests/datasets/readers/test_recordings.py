import re
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from drawn_face import EYES_MM, DrawnFaceFinder, Head, draw_heads
from footage import DrawnIrisFinder, write_video
from numpy.testing import assert_allclose
from support import ROOT, predictions_that_err, read_all

from gazeline.datasets.dataset import Setup
from gazeline.errors import GazelineError
from gazeline.evaluation.inspection import inspect_workspace
from gazeline.files import read_json
from gazeline.geometry.angles import angular_error_deg, to_angles
from gazeline.geometry.camera import Camera, rotation_matrix
from gazeline.geometry.mirroring import View
from gazeline.geometry.normalisation import head_angles_deg
from gazeline.geometry.patch import FACE
from gazeline.geometry.screen import point_px
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.rig import Rig
from gazeline.media.recordings import targets_path
from gazeline.media.video import video_frames
from gazeline.pipeline import normalize, split
from gazeline.storage.config import layout
from gazeline.storage.params import load_params, set_params
from gazeline.storage.samples.people import add_forgotten
from gazeline.storage.samples.sample import Skipped
from gazeline.storage.samples.store import Store
from gazeline.upkeep.forget import forget_person
from gazeline.upkeep.record import recorded_names, write_record
from gazeline.upkeep.reproduce import _restore_conditions
from gazeline.workspace.create import init_workspace

SIZES = {"screen_px": (1920, 1080), "screen_mm": (520, 292), "camera_at_mm": (200, -20)}
SETUP, SCREEN = Setup(**SIZES), Rig.of(**SIZES).screen()
POINTS_PX = [(100, 100), (1820, 980), (960, 100), (100, 980), (1820, 100), (960, 980)]
FRAME_PX = (320, 240)
HEAD = Head(170, 130, 110, turn=(0.05, 0.15, 0.1))
BLINK_FRAME = 17


@cache
def frame_looking_at(point_px, *, eyes_closed=False):
    head = replace(HEAD, target_mm=SCREEN.to_camera_mm(point_px), eyes_closed=eyes_closed)
    return draw_heads(head, size_px=FRAME_PX)


def write_recording(video, *, looked_px=POINTS_PX, mirrored=False, late_s=0, **columns):
    """Write one second for each target at 10 Hz. The eyes arrive after 0.3 s, and blink once."""
    frames = [
        frame_looking_at(looked_px[max(number - 3, 0) // 10], eyes_closed=number == BLINK_FRAME)
        for number in range(10 * len(looked_px))
    ]
    video.parent.mkdir(parents=True, exist_ok=True)
    if mirrored:
        frames = [frame[:, ::-1] for frame in frames]
    write_video(video, frames, np.arange(len(frames)) / 10)
    table = pl.DataFrame(POINTS_PX, ["x_px", "y_px"], orient="row")
    table = table.with_columns(time_s=pl.int_range(pl.len()) + late_s, **columns)
    table.write_csv(targets_path(video))


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    write_recording(folder / "ann.mp4")
    return folder


@pytest.fixture
def add(good, tmp_path):
    """Return a function that copies the good recording into `tmp_path/data`, under a name."""

    def copy(name):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        for suffix in (".mp4", ".targets.csv"):
            shutil.copyfile(good / f"ann{suffix}", tmp_path / "data" / f"{name}{suffix}")
        return tmp_path / "data"

    return copy


@pytest.fixture(autouse=True)
def _find_drawn_faces(monkeypatch):
    monkeypatch.setattr(
        "gazeline.datasets.readers.recordings.Landmarker", lambda path: DrawnFaceFinder()
    )


@pytest.fixture
def workspace(add, tmp_path, monkeypatch):
    """Make a workspace of four people, go there, and return its data folder."""
    for name in ("ann", "bob", "cai", "dee"):
        data = add(name)
    init_workspace(tmp_path / "ws", "recordings", data)
    monkeypatch.chdir(tmp_path / "ws")
    set_params(layout.PARAMS, {"normalize.setup.screen_px": [1920, 1080], "normalize.rate_hz": 2})
    return data


def cut(capsys):
    """Run the normalize stage, and return the recordings that it cut."""
    capsys.readouterr()
    shutil.rmtree(layout.SAMPLES, ignore_errors=True)  # as DVC does
    normalize.run(load_params())
    return sorted(re.findall(r"  (\S+): \d+ frames", capsys.readouterr().err))


def test_settled_frames_with_open_eyes_are_labelled_by_their_targets(good, capsys):
    samples = read_all("recordings", good, setup=SETUP)
    numbers = [n for n in range(60) if n % 10 >= 5 and n != BLINK_FRAME]
    assert [(int(x.image), x.eye) for x in samples] == [
        (number, eye) for number in numbers for eye in ("left", "right")
    ]
    assert "ann: 29 frames; left out 1 with eyes closed" in capsys.readouterr().err
    for sample in samples:
        target_px = POINTS_PX[int(sample.time_s)]
        eye_mm = HEAD.to_camera_mm(EYES_MM[sample.eye], Camera.guessed(*FRAME_PX))
        label_deg = (sample.true_pitch_deg, sample.true_yaw_deg)
        assert angular_error_deg(label_deg, to_angles(SCREEN.to_camera_mm(target_px) - eye_mm)) < 1
        assert_allclose(point_px(np.reshape(sample.to_screen, (3, 3)), label_deg), target_px)
        head_deg = head_angles_deg(rotation_matrix(HEAD.turn))
        assert angular_error_deg((sample.head_pitch_deg, sample.head_yaw_deg), head_deg) < 3
    assert (samples[0].screen_width_px, samples[0].screen_height_mm) == (1920, 292)


def test_the_patches_and_head_poses_are_those_of_prediction(good):
    seen, poses_deg = [], []

    class Watched(DrawnIrisFinder):
        def estimate(self, patches, view, head_deg):
            seen.append(patches)
            poses_deg.append(view.gaze_to_model(head_deg))
            return super().estimate(patches, view)

    estimator = GazeEstimator(
        Watched(ROOT / "tests/compatibility/stored/model.onnx"),
        person="ann",
        allow_synthetic=True,
        face_model=DrawnFaceFinder(),
    )
    faces = [estimator.estimate(x.image, x.time_s)[0] for x in video_frames(good / "ann.mp4")]
    for sample in read_all("recordings", good, setup=SETUP):
        number, side = int(sample.image), ["left", "right"].index(sample.eye)
        assert np.array_equal(sample.patch, seen[number][side])
        toward_deg = np.array([[sample.toward_pitch_deg, sample.toward_yaw_deg]])
        view = View(np.array([side == 1]), np.array([sample.roll_deg]), toward_deg)
        trained_deg = view.gaze_to_model(np.array([[sample.head_pitch_deg, sample.head_yaw_deg]]))
        assert_allclose(trained_deg[0], poses_deg[number][side], atol=0.01)
        assert sample.head_yaw_deg == pytest.approx(faces[number].head_yaw_deg)


@pytest.mark.parametrize(("rate_hz", "tenths"), [(5, [6, 8]), (1, [6]), (30, [5, 6, 7, 8, 9])])
def test_frames_are_thinned_to_the_rate(good, rate_hz, tenths):
    samples = read_all("recordings", good, setup=SETUP, rate_hz=rate_hz, patch=FACE)
    assert [int(x.image) for x in samples if 2 <= x.time_s < 3] == [20 + x for x in tenths]
    assert {(x.eye, x.patch.shape) for x in samples} == {(None, FACE.shape)}


def test_a_mirrored_video_is_refused_or_flipped_back(good, tmp_path):
    write_recording(tmp_path / "ann.mp4", mirrored=True)
    (skipped,) = read_all("recordings", tmp_path, setup=SETUP)
    assert "add normalize.setup.mirrored: true" in skipped.reason
    flipped = read_all("recordings", tmp_path, setup=replace(SETUP, mirrored=True))
    for sample, true in zip(flipped, read_all("recordings", good, setup=SETUP), strict=True):
        assert sample.true_yaw_deg == pytest.approx(true.true_yaw_deg, abs=1)


@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ({"looked_px": [(960, y) for _, y in POINTS_PX]}, "do not follow the targets"),
        ({"late_s": 1}, "s added to their times"),
        ({"looked_px": POINTS_PX[:3]}, "seen at 3 of the targets' places"),
    ],
)
def test_eyes_that_do_not_follow_their_targets_are_refused(tmp_path, faults, reason):
    write_recording(tmp_path / "ann/monday.mp4", **faults)
    (skipped,) = read_all("recordings", tmp_path, setup=SETUP)
    assert (skipped.file, skipped.samples) == ("ann/monday.mp4", 60)
    assert reason in skipped.reason


def test_someone_in_a_second_folder_too_is_no_test_person(good, tmp_path):
    again = shutil.copytree(good, tmp_path / "again")
    with pytest.raises(GazelineError, match="is in both"):
        init_workspace(tmp_path / "ws", "recordings", good, test_on=[("recordings", again)])


@pytest.mark.parametrize(
    ("preset", "model", "start"),
    [
        ("quick", None, ("shipped", True)),
        ("full", None, ("shipped", True)),
        ("quick", "baseline", ("random", True)),
        ("imagenet", None, ("imagenet", True)),
        ("paper", None, ("random", False)),
        ("quick", "initnet", ("random", False)),
    ],
)
def test_a_workspace_starts_from_the_shipped_model(good, tmp_path, preset, model, start):
    init_workspace(tmp_path, "recordings", good, preset, model=model)
    settings = load_params(tmp_path / layout.PARAMS).model
    assert (settings.initial_weights, settings.head_pose) == start


def test_a_new_file_costs_only_its_own_work(workspace, add, capsys):
    assert cut(capsys) == ["ann", "bob", "cai", "dee"]
    add("ann/monday")
    add("eve")
    assert cut(capsys) == ["ann/monday", "eve"]
    store = Store(layout.SAMPLES)
    sessions = store.table(store.rows_of(["ann"]), ["session"])["session"].to_pylist()
    assert sessions == [None] * 12 + ["monday"] * 12
    people = inspect_workspace()["people"]
    assert [(x["person"], x["samples"]) for x in people[:2]] == [("ann", 24), ("bob", 12)]

    (workspace / "ann.mp4").unlink()
    add_forgotten(layout.PARAMS.parent, {"bob"})
    assert cut(capsys) == []
    assert len(list(layout.OWN_SHARDS.rglob("*.u8"))) == 4
    assert list(Store(layout.SAMPLES).roles) == ["ann", "cai", "dee", "eve"]


def test_a_past_run_is_rebuilt_without_the_recordings_that_came_since(
    workspace, add, tmp_path, monkeypatch
):
    for name in ("cai", "dee"):
        (workspace / f"{name}.mp4").unlink()
    (workspace / "bob.mp4").write_bytes(b"half copied")
    normalize.run(load_params())
    recorded = read_json(layout.SAMPLES / "store.json")
    write_record(tmp_path / "record", load_params(), predictions_that_err(1))

    add("ann/monday")
    add("eve")
    (workspace / "eve.targets.csv").write_text("faulty")
    again = tmp_path / "again"
    shutil.unpack_archive(tmp_path / "record/workspace.zip", again)
    _restore_conditions(again, tmp_path / "ws", recorded_names(tmp_path / "record"))
    monkeypatch.chdir(again)
    normalize.run(load_params())
    assert read_json(layout.SAMPLES / "store.json") == recorded


def test_forgetting_deletes_the_patches_of_every_session(workspace, add, capsys):
    add_forgotten(layout.PARAMS.parent, {"cai", "dee"})
    add("ann/monday")
    assert cut(capsys) == ["ann", "ann/monday", "bob"]
    forget_person("ann", confirm=lambda doomed: True)
    assert len(list(layout.WORK.rglob("*.u8"))) == 1
    assert cut(capsys) == []
    assert list(Store(layout.SAMPLES).roles) == ["bob"]


def test_four_people_make_folds_and_one_bad_recording_stops_nothing(workspace):
    (workspace / "dee.mp4").write_bytes(b"half copied")
    normalize.run(load_params())
    reason = "dee.mp4 is no video or picture that can be read, or is cut off before its index."
    assert Store(layout.SAMPLES).skipped == [Skipped("dee.mp4", reason, 12)]
    split.run(load_params())

    shutil.copyfile(workspace / "ann.mp4", workspace / "dee.mp4")
    normalize.run(load_params())
    split.run(load_params())
    tested = [roles["test"] for roles in read_json(layout.SPLIT).values()]
    assert tested == [["ann", "dee"], ["bob"], ["cai"]]


def test_the_run_stops_if_most_recordings_are_refused(workspace):
    for name in ("ann", "bob", "cai"):
        (workspace / f"{name}.mp4").write_bytes(b"half copied")
    with pytest.raises(GazelineError, match=r"(?s)36 of 48 samples cannot be used.*cai\.mp4"):
        normalize.run(load_params())


def test_each_guess_is_said_until_it_is_replaced(workspace, capsys):
    add_forgotten(layout.PARAMS.parent, {"bob", "cai", "dee"})
    normalize.run(load_params())
    caveats = Store(layout.SAMPLES).source.differences
    keys = [caveat.rpartition("normalize.setup.")[2] for caveat in caveats]
    assert keys == ["screen_mm.", "camera_at_mm.", "camera."]
    assert "\n".join(caveats) in capsys.readouterr().err

    write_recording(workspace / "ann.mp4", screen_width_mm=520, screen_height_mm=292)
    changes = {"normalize.setup.camera_at_mm": [200, -20], "normalize.setup.camera": "lens.yaml"}
    set_params(layout.PARAMS, changes)
    pitches_deg = []
    for focal_px in (256, 320):
        (workspace / "lens.yaml").write_text(
            f"camera_matrix: [{focal_px}, 0, 160, 0, {focal_px}, 120, 0, 0, 1]\nD: [0, 0, 0, 0, 0]"
        )
        assert cut(capsys) == ["ann"]
        store = Store(layout.SAMPLES)
        assert store.source.differences == []
        pitches_deg.append(store.gaze_deg[:, 0].min())
    assert pitches_deg[1] > pitches_deg[0] + 3  # a longer lens puts the face further away


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        (Setup(), "need their screen's size in pixels: the param normalize.setup.screen_px"),
        (replace(SETUP, screen_mm=(52, 29.2)), "with normalize.setup: No screen of 1920×1080"),
        (replace(SETUP, camera_at_mm=(1920, 0)), "millimetres and not pixels"),
        (replace(SETUP, camera="../lens.yaml"), "is outside the data folder"),
        (replace(SETUP, camera="lens.yaml"), "lens.yaml is missing"),
    ],
)
def test_a_faulty_setup_stops_the_run(good, setup, message):
    with pytest.raises(GazelineError, match=message):
        read_all("recordings", good, setup=setup)


def test_a_folder_without_targets_is_refused(good, tmp_path):
    shutil.copy(good / "ann.mp4", tmp_path)
    with pytest.raises(GazelineError, match="no video with targets"):
        read_all("recordings", tmp_path)
