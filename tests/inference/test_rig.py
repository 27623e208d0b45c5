import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from gazeline.errors import GazelineError
from gazeline.inference.rig import Rig

SIZES = {"screen_px": (1920, 1080), "screen_mm": (520, 292)}


def test_the_camera_s_place_is_guessed_given_or_read(tmp_path):
    guessed = Rig.of(screen_px=(1920, 1080))
    assert all(option in guessed.caveat for option in ("--camera)", "--screen-mm", "--camera-at"))
    assert_allclose(guessed.screen().to_camera_mm([960, 0]), [0, 10, 0], atol=1e-9)
    # Below the screen's right corner, and 40 mm nearer to the person.
    given = Rig.of(**SIZES, camera_at_mm=(520, 300, 40))
    assert_allclose(given.screen().to_camera_mm([1920, 1080]), [0, -8, -40], atol=1e-9)
    assert_allclose(given.screen().to_camera_mm([0, 1080]), [520, -8, -40], atol=1e-9)
    assert given.caveat == "Guessed: the camera's intrinsics (--camera)."
    turn, corner_mm = np.array(given.screen_pose)[..., None]
    savemat(tmp_path / "monitorPose.mat", {"rvects": turn, "tvecs": corner_mm})
    file = cv2.FileStorage(str(tmp_path / "pose.yaml"), cv2.FILE_STORAGE_WRITE)
    file.write("rvec", turn)
    file.write("tvec", corner_mm)
    file.release()
    for name in ("monitorPose.mat", "pose.yaml"):
        assert Rig.of(**SIZES, screen_pose=tmp_path / name) == given


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"screen_mm": (0.52, 0.292)}, "millimetres"),
        ({"screen_mm": (60, 34)}, "millimetres"),
        ({"screen_mm": (292, 520)}, "the width and then the height"),
        ({"camera_at_mm": (0.26, -0.01)}, "as in metres"),
        ({"screen_px": (16, 9)}, "equal to 100"),
        ({"camera_at_mm": (1920, 0)}, "millimetres and not pixels"),
        ({"screen_px": None}, "--screen WxH"),
    ],
)
def test_a_screen_that_cannot_be_is_refused(changes, message):
    with pytest.raises(GazelineError, match=message):
        Rig.of(**SIZES | changes).screen()


def write_camera(path, **sizes_px):
    file = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    file.write("camera_matrix", np.array([[1000.0, 0, 639.5], [0, 1000, 359.5], [0, 0, 1]]))
    file.write("distortion_coefficients", np.zeros((1, 5)))
    for name, size_px in sizes_px.items():
        file.write(name, size_px)
    file.release()
    return path


def test_a_calibration_for_another_size_is_rescaled_or_refused(tmp_path):
    rig = Rig.of(camera=write_camera(tmp_path / "plain.xml"))
    assert rig.camera(1280, 720).matrix[0, 0] == 1000
    for width_px, height_px in ((640, 360), (1600, 900), (1280, 960)):
        with pytest.raises(GazelineError, match=f"these are {width_px}×{height_px}"):
            rig.camera(width_px, height_px)
    rig = Rig.of(camera=write_camera(tmp_path / "sized.xml", image_width=1280, image_height=720))
    assert rig.camera(640, 360).matrix[0, 0] == 500
    assert not rig.caveat


def test_real_camera_files(shared):
    for path in (shared / "faces/laptop-camera.xml", shared / "formats/mpiigaze/Camera.mat"):
        assert Rig.of(camera=path).camera(1280, 720).matrix[0, 0] == pytest.approx(995, abs=10)
