import numpy as np
import pytest
from numpy.testing import assert_allclose

from gazeline.errors import GazelineError
from gazeline.geometry.angles import to_angles
from gazeline.geometry.camera import rotation_matrix
from gazeline.geometry.screen import Screen, direction_deg, point_px

SIZE_PX, SIZE_MM = np.array([1920.0, 1080]), np.array([553.0, 311])
FACING = np.diag([-1.0, 1, -1])


def test_looking_at_a_screen_below_the_camera():
    screen = Screen(SIZE_PX, SIZE_MM, FACING, np.array([276.5, 0, 0]))
    projection = screen.projection(np.array([0, 0, 311.0]))
    # Image left is the person's right, and so the screen's.
    assert_allclose(
        point_px(projection, [[0, 0], [-45, 0], [0, 45]]),
        [[960, 0], [960, 1080], [2039.8, 0]],
        atol=0.1,
    )
    assert np.isnan(point_px(projection, [[0, 90], [0, 170]])).all()


def test_pixel_to_ray_to_pixel_on_a_tilted_screen_wherever_the_head_is(rng):
    for _ in range(30):
        turn = rotation_matrix(rng.uniform(-0.3, 0.3, 3)) @ FACING
        screen = Screen(SIZE_PX, SIZE_MM, turn, rng.normal([270, 10, 0], 30))
        eyes_mm, points_px = (
            rng.normal([0, 100, 650], 50, (20, 3)),
            rng.uniform(0, SIZE_PX, (20, 2)),
        )
        gaze_deg = to_angles(screen.to_camera_mm(points_px) - eyes_mm)
        assert_allclose(point_px(screen.projection(eyes_mm), gaze_deg), points_px, atol=1e-6)
        assert_allclose(direction_deg(screen.projection(eyes_mm), points_px), gaze_deg, atol=1e-6)


def test_metres_are_refused():
    with pytest.raises(GazelineError, match="millimetres"):
        Screen(SIZE_PX, SIZE_MM / 1000, FACING, np.zeros(3))
