import functools
import hashlib
import http.server
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gazeline.errors import GazelineError, TransientError
from gazeline.faces import landmarker as module
from gazeline.faces.landmarker import PATH_VARIABLE, Landmarker, face_model_path
from gazeline.faces.pose import Face
from gazeline.faces.search import all_faces
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalisation import head_angles_deg


def test_the_eye_corners_of_the_portrait(landmarker, portrait):
    (mesh,) = all_faces(landmarker, portrait)
    assert_allclose(mesh.corners_px[:4], [[511, 583], [566, 590], [623, 593], [682, 588]], atol=5)
    head = Face.from_mesh(Camera.guessed(1280, 1919), mesh, landmarker.rigid).head
    assert 0 < head_angles_deg(head.rotation)[1] < 15


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 3), (360, 640)])
def test_noise_of_any_shape_has_no_face(landmarker, rng, shape):
    assert all_faces(landmarker, rng.integers(0, 256, (*shape, 3), np.uint8)) == []


@pytest.fixture
def published(monkeypatch):
    """Bytes that pass for the published model."""
    content = b"the face model"
    monkeypatch.setattr(module, "SHA256", hashlib.sha256(content).hexdigest())
    return content


def test_a_chosen_face_model_must_be_the_published_one(published, tmp_path, monkeypatch):
    (tmp_path / "whole.task").write_bytes(published)
    monkeypatch.setenv(PATH_VARIABLE, str(tmp_path / "whole.task"))
    assert face_model_path() == tmp_path / "whole.task"
    with pytest.raises(GazelineError, match=r"gone\.task is not a file"):
        face_model_path(tmp_path / "gone.task")
    (tmp_path / "cut.task").write_bytes(published[:-1])
    with pytest.raises(GazelineError, match=r"cut\.task is damaged"):
        Landmarker(tmp_path / "cut.task")


def test_the_download_is_checked_and_cached(published, tmp_path, monkeypatch):
    (tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(module, "URL", f"http://127.0.0.1:{server.server_port}/face.task")
        monkeypatch.setattr(module.pooch, "os_cache", lambda name: tmp_path / name)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv(PATH_VARIABLE)
        with pytest.raises(TransientError, match=r"could not be downloaded.*GAZELINE_FACE_MODEL"):
            face_model_path()
        (tmp_path / "served/face.task").write_text("a login page")
        with pytest.raises(TransientError, match="came damaged"):
            face_model_path()
        assert not list((tmp_path / "gazeline").iterdir())
        (tmp_path / "served/face.task").write_bytes(published)
        cached = face_model_path()
        server.shutdown()
    assert face_model_path() == cached
    assert cached.read_bytes() == published
