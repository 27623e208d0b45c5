"""Camera files give the lens that they describe, or are refused."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from gazeline.errors import GazelineError
from gazeline.inference.rig import Rig
from gazeline.media.camera_files import read_camera

MATRIX = np.array([[600.0, 0, 322], [0, 601, 238], [0, 0, 1]])
DISTORTION = np.array([-0.3, 0.1, 2e-05, -0.002, 0])
ROS_FILE = """\
image_width: 640
image_height: 480
camera_name: narrow_stereo/left
camera_matrix:
  rows: 3
  cols: 3
  data: [600.,   0., 322.,
           0., 601., 238.,
           0.,   0.,   1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.3, 0.1, 2e-05, -0.002, 0]
projection_matrix:
  rows: 3
  cols: 4
  data: [500, 0, 320, 0, 0, 500, 240, 0, 0, 0, 1, 0]
"""
ROS_MESSAGE = """\
header:
  frame_id: ''
height: 480
width: 640
distortion_model: "plumb_bob"
d:
- -0.3
- 0.1
- 2.0e-05
- -0.002
k: [600.0, 0.0, 322.0, 0.0, 601.0, 238.0, 0.0, 0.0, 1.0]
---
"""
OPENCV_WITH_LISTS = """\
%YAML:1.0
---
image_width: 640
image_height: 480
K: [600., 0., 322., 0., 601., 238., 0., 0., 1.]
D: [-0.3, 0.1, 2e-05, -0.002, 0.]
"""


def saved(folder, suffix, **entries):
    path, entries = folder / f"camera{suffix}", {"camera_matrix": MATRIX, **entries}
    if suffix == ".mat":
        savemat(path, entries)
        return path
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in entries.items():
        storage.write(key, value)
    storage.release()
    return path


@pytest.mark.parametrize("text", [ROS_FILE, ROS_MESSAGE, OPENCV_WITH_LISTS])
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_yaml_gives_the_true_rays(tmp_path, text, mark, newline):
    (tmp_path / "camera.yaml").write_text(mark + text, "utf-8", newline=newline)
    camera = read_camera(tmp_path / "camera.yaml")
    ray, still = np.array([[0.36, 0.2, 1]]), np.zeros(3)
    point_px = cv2.projectPoints(ray, still, still, MATRIX, DISTORTION)[0]
    assert_allclose(camera.rays(point_px), ray / np.linalg.norm(ray), atol=1e-5)
    assert camera.size_px == (640, 480)


@pytest.mark.parametrize("suffix", [".xml", ".yaml", ".mat"])
@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"lens_coefs": DISTORTION}, "no distortion_coefficients, but has lens_coefs"),
        ({"k1": -0.3, "k2": 0.1}, "but has k1, k2"),
        ({"D": DISTORTION[:4], "fisheye_model": 1}, "has fisheye_model: 1"),
        ({"D": DISTORTION[:4], "distortion_model": "equidistant"}, "distortion_model: equidistant"),
        ({"D": DISTORTION, "model_type": "KANNALA_BRANDT"}, "model_type: KANNALA_BRANDT"),
        ({"D": DISTORTION, "xi": 1.2}, "has xi"),
        ({"D": DISTORTION[:4]}, "four distortion coefficients, as a fisheye"),
    ],
)
def test_a_lens_that_would_be_misread_is_refused(tmp_path, suffix, entries, message):
    with pytest.raises(GazelineError, match=message):
        read_camera(saved(tmp_path, suffix, **entries))


@pytest.mark.parametrize("suffix", [".xml", ".yaml", ".json", ".mat"])
def test_a_pinhole_camera_is_read_with_or_without_distortion(tmp_path, suffix):
    bare = read_camera(saved(tmp_path, suffix, image_width=640, image_height=480, rms=0.2))
    assert_allclose(bare.matrix, MATRIX)
    assert not bare.distortion.any()
    stated = saved(tmp_path, suffix, D=DISTORTION[:4], fisheye_model=0, board_width=9)
    assert_allclose(read_camera(stated).distortion, DISTORTION[:4])


@pytest.mark.parametrize("text", ["", "a line", "k: [1, 2", "a: &a [1]\nk: [*a, *a]", "- " * 999])
def test_other_text_is_no_camera_file(tmp_path, text):
    (tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(GazelineError, match="is no camera file"):
        read_camera(tmp_path / "camera.yaml")


def test_a_slip_in_yaml_is_named_by_its_line(tmp_path):
    (tmp_path / "camera.yaml").write_text(ROS_FILE.replace("  rows: 1", "\trows: 1"))
    with pytest.raises(GazelineError, match="line 12 is not valid YAML"):
        read_camera(tmp_path / "camera.yaml")


def test_a_rig_stores_its_camera_as_released_profiles_do(tmp_path):
    (tmp_path / "camera.yaml").write_text(ROS_FILE)
    rig = Rig.of(camera=tmp_path / "camera.yaml")
    stored = rig.model_dump(mode="json")
    assert stored["lens"] == {
        "file": "camera.yaml",
        "matrix": MATRIX.tolist(),
        "distortion": DISTORTION.tolist(),
        "size_px": [640, 480],
    }
    assert Rig.model_validate(stored) == rig
    stored["lens"]["file"] = "renamed.yaml"
    assert Rig.model_validate(stored) == rig
    stored["lens"]["distortion"][0] = 0
    assert Rig.model_validate(stored) != rig


def test_a_camera_is_rescaled_or_refused_for_another_size(shared):
    xgaze = read_camera(shared / "formats/xgaze/cam00.xml")
    assert_allclose(xgaze.for_image(600, 400).matrix[0], [1320.07, 0, 299.5], atol=0.01)
    laptop = read_camera(shared / "faces/laptop-camera.xml")
    matlab = read_camera(shared / "formats/mpiigaze/Camera.mat").for_image(1280, 720)
    assert_allclose(laptop.matrix, matlab.matrix)
    assert_allclose(laptop.distortion, matlab.distortion)
    for camera in (xgaze, laptop):
        with pytest.raises(GazelineError, match="these are 640×480"):
            camera.for_image(640, 480)


def test_a_resized_image_has_the_same_rays(tmp_path, rng):
    camera = read_camera(saved(tmp_path, ".xml", D=DISTORTION, image_width=640, image_height=480))
    points_px = rng.uniform(0, [640, 480], (20, 2))
    for scale in (0.25, 0.5, 3):
        resized = camera.for_image(round(640 * scale), round(480 * scale))
        assert_allclose(resized.rays((points_px + 0.5) * scale - 0.5), camera.rays(points_px))
