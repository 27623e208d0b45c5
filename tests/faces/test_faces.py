import functools
import http.server
import threading

import cv2
import numpy as np
import pytest
from footage import CAMERA, scene
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from gazeline.errors import GazelineError, TransientError, UnusableError
from gazeline.faces import model_file
from gazeline.faces.landmarker import Landmarker
from gazeline.faces.mesh import CORNERS, Mesh
from gazeline.faces.pose import Face
from gazeline.faces.search import all_faces, levels, only_face
from gazeline.faces.subject import Subject
from gazeline.faces.tracker import PATIENCE_S, Track, Tracker
from gazeline.geometry.camera import rotation_matrix
from gazeline.geometry.normalisation import head_angles_deg, head_roll_deg
from gazeline.geometry.patch import Crop


@pytest.fixture(scope="module")
def landmarker(face_model):
    return Landmarker()


def test_the_eye_corners_of_the_portrait(landmarker, portrait):
    (mesh,) = all_faces(landmarker, portrait)
    assert_allclose(mesh.corners_px[:4], [[511, 583], [566, 590], [623, 593], [682, 588]], atol=5)
    head = Face.from_mesh(CAMERA.guessed(1280, 1919), mesh, landmarker.rigid).head
    assert 0 < head_angles_deg(head.rotation)[1] < 15
    assert not mesh.is_blinking


def test_small_and_large_faces_are_found_once_each_and_largest_first(landmarker, portrait):
    faces = [(900, 380, 300), (420, 200, 110), (130, 600, 55)]
    meshes = all_faces(landmarker, scene(portrait, *faces, size_px=(1280, 720)))
    assert_allclose([mesh.region.centre_px for mesh in meshes], np.array(faces)[:, :2], atol=8)


def test_a_photograph_is_of_one_person(landmarker, portrait):
    mesh = only_face(landmarker, scene(portrait, (100, 100, 70), (400, 180, 200)))
    assert_allclose(mesh.region.centre_px, (400, 180), atol=8)
    with pytest.raises(UnusableError, match="two faces"):
        only_face(landmarker, scene(portrait, (160, 180, 190), (480, 180, 200)))


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 3), (360, 640)])
def test_noise_of_any_shape_has_no_face(landmarker, rng, shape):
    assert all_faces(landmarker, rng.integers(0, 256, (*shape, 3), np.uint8)) == []


def test_every_face_lies_whole_in_a_window_that_it_fills_enough(rng):
    for width_px, height_px in rng.integers(400, 5000, (30, 2)).tolist():
        windows = np.array([window for level in levels(width_px, height_px) for window in level])
        for size_px in np.geomspace(46, min(width_px, height_px) / 2, 20):
            corner_px = rng.uniform(0, [width_px - size_px, height_px - size_px])
            inside_px = corner_px - windows[:, :2]
            holds = ((inside_px >= 0) & (inside_px + size_px <= windows[:, 2:])).all(1)
            assert (size_px / windows[holds, 2]).max() > 0.135


def test_a_simulated_head_s_pose_is_found_anywhere_in_the_frame(landmarker, rng):
    rigid = landmarker.rigid
    middle_mm = rigid.points_mm[[rigid.landmarks.index(x) for x in CORNERS[:4]]].mean(0)
    for _ in range(30):
        rotation = rotation_matrix(rng.uniform(-0.5, 0.5, 3))
        head_mm = rng.uniform([-250, -120, 450], [250, 120, 900])
        points_mm = (rigid.points_mm - middle_mm) @ rotation.T + head_mm
        # As the network gives it: along the line of sight, and in pixels.
        depth_mm = np.linalg.norm(points_mm, axis=1)
        depth_px = (depth_mm - depth_mm.mean()) * CAMERA.matrix[0, 0] / head_mm[2]
        points_px = np.zeros((478, 3))
        points_px[rigid.landmarks] = np.column_stack([CAMERA.project(points_mm), depth_px])
        head = Face.from_mesh(CAMERA, Mesh(points_px, 1), rigid).head
        assert np.degrees(Rotation.from_matrix(head.rotation.T @ rotation).magnitude()) < 2.5
        assert np.linalg.norm(head.translation_mm - head_mm) < 0.03 * head_mm[2]


def test_roll_is_clockwise_in_the_image(landmarker, portrait):
    rolls_deg = []
    for clockwise_deg in (0, 30, 170):
        turn = cv2.getRotationMatrix2D((319.5, 179.5), -clockwise_deg, 1)
        image = cv2.warpAffine(scene(portrait, (320, 180, 200)), turn, (640, 360))
        face = Face.from_mesh(
            CAMERA.guessed(640, 360), only_face(landmarker, image), landmarker.rigid
        )
        rolls_deg.append(head_roll_deg(face.head.rotation))
    assert_allclose(np.subtract(rolls_deg[1:], rolls_deg[0]), [30, 170], atol=3)


def shown(tracker, portrait, frames, step_s=0.04):
    """For each frame, each track's x, or None while it is hidden."""
    return [
        {
            track.number: track.mesh and round(track.region.centre_px[0], -1)
            for track in tracker.update(scene(portrait, *faces), step_s * number)
        }
        for number, faces in enumerate(frames)
    ]


def test_tracks_keep_their_numbers_through_movement_and_hiding(landmarker, portrait):
    frames = [
        [(120 + 10 * at, 150, 110)] + [(500, 200, 140)] * (at > 0 and at not in (8, 9))
        for at in range(12)
    ]
    seen = shown(Tracker(landmarker), portrait, frames)
    assert [frame[1] for frame in seen] == list(range(120, 240, 10))
    assert [frame[2] for frame in seen[7:]] == [500, None, None, 500, 500]
    assert {number for frame in seen for number in frame} == {1, 2}


def test_a_face_elsewhere_or_long_after_is_another(landmarker, portrait):
    here, there = [(150, 180, 150)], [(500, 180, 150)]
    assert shown(Tracker(landmarker), portrait, [here, there, there])[-1] == {1: None, 2: 500}
    frames = [here, [], [], here, here]
    assert shown(Tracker(landmarker), portrait, frames, 0.6 * PATIENCE_S)[2:] == [{}, {}, {2: 150}]


def test_a_face_in_one_frame_alone_starts_no_track(landmarker, portrait):
    assert shown(Tracker(landmarker), portrait, [[], [(150, 180, 150)], [], []]) == [{}] * 4


def test_time_that_runs_back_starts_another_video(landmarker, portrait):
    assert shown(Tracker(landmarker), portrait, [[(150, 180, 150)], []], -1) == [{1: 150}, {}]


@pytest.mark.parametrize(
    ("frames", "chosen"),
    [
        (["1=5 2=3", "1=5 2=3 3=9", "1=5 2=3 3=-"], [1, 1, 1]),  # a larger passer-by
        (["1=5 2=4", "1=- 2=4", "2=4", "2=4 3=5"], [1, 1, None, 3]),  # a bystander who stays
        (["1=5", "1=-", "1=- 2=4"], [1, 1, 2]),  # back at once, elsewhere
        (["1=5", "1=- 2=5", "1=5 2=5", "1=- 2=5"], [1, 2, 1, 1]),  # a stranger after all
        (["1=5", "", "2=2"], [1, None, None]),  # someone far behind
    ],
)
def test_one_person_is_told_from_others(frames, chosen):
    subject, tracks = Subject(), {}
    for frame, number in zip(frames, chosen, strict=True):
        sizes = dict(part.split("=") for part in frame.split())
        for key, size in sizes.items():
            track = tracks.setdefault(key, Track(None, 0, None, int(key)))
            track.mesh = size != "-"
            track.region = Crop((0, 0), int(size)) if track.mesh else track.region
        found = subject.among([tracks[key] for key in sizes])
        assert (found and found.number) == number


def test_a_chosen_face_model_must_be_the_published_one(face_model, tmp_path):
    assert model_file.face_model() == face_model
    with pytest.raises(GazelineError, match=r"gone\.task is not a file"):
        model_file.face_model(tmp_path / "gone.task")
    (tmp_path / "cut.task").write_bytes(face_model.read_bytes()[:-1])
    with pytest.raises(GazelineError, match=r"cut\.task is damaged"):
        Landmarker(tmp_path / "cut.task")


def test_the_download_is_checked_and_cached(face_model, tmp_path, monkeypatch):
    (tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(model_file, "URL", f"http://127.0.0.1:{server.server_port}/face.task")
        monkeypatch.setattr(model_file.pooch, "os_cache", lambda name: tmp_path / name)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv(model_file.VARIABLE)
        with pytest.raises(TransientError, match=r"could not be downloaded.*GAZELINE_FACE_MODEL"):
            model_file.face_model()
        (tmp_path / "served/face.task").write_text("a login page")
        with pytest.raises(TransientError, match="came damaged"):
            model_file.face_model()
        assert not list((tmp_path / "gazeline").iterdir())
        (tmp_path / "served/face.task").write_bytes(face_model.read_bytes())
        cached = model_file.face_model()
        server.shutdown()
    assert model_file.face_model() == cached
    assert cached.read_bytes() == face_model.read_bytes()
