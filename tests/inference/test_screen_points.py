import cv2
import numpy as np
import pytest
from footage import looking_eyes
from numpy.testing import assert_allclose
from scipy.io import savemat

from gazeline.errors import GazelineError
from gazeline.geometry.screen import point_px, point_sigma_px
from gazeline.inference.reading import Ray, ray_of
from gazeline.inference.rig import Rig
from gazeline.inference.smoothing import OneEuro

SIZES = {"screen_px": (1920, 1080), "screen_mm": (520, 292)}
HEAD_MM = np.array([10.0, 80, 600])


def hit_px(screen, ray):
    return point_px(screen.projection(ray.origin_mm), ray.gaze_deg)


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


def test_a_calibration_for_another_size_is_rescaled_or_refused(shared, tmp_path):
    text = (shared / "faces/laptop-camera.xml").read_text()
    for path in (shared / "faces/laptop-camera.xml", shared / "formats/mpiigaze/Camera.mat"):
        assert Rig.of(camera=path).camera(1280, 720).matrix[0, 0] == pytest.approx(995, abs=10)
        for width_px, height_px in ((640, 360), (1600, 900), (1280, 960)):
            with pytest.raises(GazelineError, match=f"these are {width_px}×{height_px}"):
                Rig.of(camera=path).camera(width_px, height_px)
    size = "<image_width>1280</image_width><image_height>720</image_height></opencv_storage>"
    (tmp_path / "sized.xml").write_text(text.replace("</opencv_storage>", size))
    rig = Rig.of(camera=tmp_path / "sized.xml")
    assert rig.camera(640, 360).matrix[0, 0] == pytest.approx(497.4, abs=0.1)
    assert not rig.caveat


def test_a_target_stays_put_on_a_tilted_screen_as_the_head_moves_and_either_eye_leads(rng):
    screen = Rig(**SIZES, screen_pose=((0, 3.0, 0.3), (250, 20, 10))).screen()
    for target_px in rng.uniform(0, screen.size_px, (30, 2)):
        head_mm, turn = HEAD_MM + rng.uniform(-50, 50, 3), rng.uniform(-0.5, 0.5, 3)
        eyes = looking_eyes(screen.to_camera_mm(target_px), head_mm, turn)
        eyes[0].sigma_deg[:] *= rng.uniform(0.2, 5)
        assert_allclose(hit_px(screen, ray_of(eyes)), target_px, atol=6)


def test_sigma_in_pixels_is_the_spread_of_the_points(rng):
    projection = Rig.of(**SIZES).screen().projection(HEAD_MM)
    gaze_deg, sigma_deg = np.array([-12.0, 20]), np.array([0.5, 2])
    points_px = point_px(projection, rng.normal(gaze_deg, sigma_deg, (20_000, 2)))
    assert_allclose(point_sigma_px(projection, gaze_deg, sigma_deg), points_px.std(0), rtol=0.03)


def test_smoothing_calms_a_fixation_and_keeps_up_with_a_saccade(rng):
    true_deg = np.repeat([[0.0, -10], [0, 10]], 100, 0)
    raw_deg, smoother = rng.normal(true_deg, 1), OneEuro()
    smooth_deg = np.array(
        [
            smoother.smooth(Ray(HEAD_MM, each, each), at / 30).gaze_deg
            for at, each in enumerate(raw_deg)
        ]
    )
    assert smooth_deg[20:100].std(0).max() < 0.5
    assert np.abs(smooth_deg[103:] - true_deg[103:]).max() < 2.5
    # After a long gap, the past counts for nothing.
    late = smoother.smooth(Ray(HEAD_MM, true_deg[0], true_deg[0]), 60)
    assert_allclose(late.gaze_deg, true_deg[0], atol=0.1)


def test_smoothing_does_not_move_the_target_of_a_moving_head():
    screen, smoother = Rig.of(**SIZES).screen(), OneEuro()
    for at in range(10):
        eyes = looking_eyes(screen.to_camera_mm([500, 500]), HEAD_MM + [5 * at, 0, 0] * np.ones(3))
        assert_allclose(hit_px(screen, smoother.smooth(ray_of(eyes), at / 30)), 500, atol=3)
