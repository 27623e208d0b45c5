import numpy as np
import pytest
from numpy.testing import assert_allclose

from gazeline.geometry.angles import angular_error_deg, roll, rotation, to_angles, to_vector


def test_pitch_is_up_and_yaw_is_toward_image_left():
    assert_allclose(to_vector([30, 0]), [0, -0.5, -(0.75**0.5)], atol=1e-12)
    assert_allclose(to_vector([0, 30]), [-0.5, 0, -(0.75**0.5)], atol=1e-12)


def test_angles_survive_a_trip_through_vectors_of_any_length(rng):
    angles_deg = rng.uniform([-89, -179], [89, 179], (500, 2))
    assert_allclose(to_angles(to_vector(angles_deg) * rng.uniform(0.1, 9, (500, 1))), angles_deg)


@pytest.mark.parametrize(
    ("first", "second", "error_deg"),
    [
        ([7, 9], [7, 9], 0),
        ([10, 20], [-10, -160], 180),
        ([0, 179], [0, -179], 2),
        ([60, 0], [60, 180], 60),
    ],
)
def test_angular_error(first, second, error_deg):
    assert angular_error_deg(first, second) == pytest.approx(error_deg, abs=1e-9)


def test_turning_the_image_clockwise_turns_a_look_up_to_the_right():
    assert_allclose(roll([20, 0], 90), [0, -20], atol=1e-9)


def test_roll_keeps_errors_and_can_be_undone(rng):
    first, second = rng.uniform(-60, 60, (2, 200, 2))
    roll_deg = rng.uniform(-180, 180, 200)
    turned = angular_error_deg(roll(first, roll_deg), roll(second, roll_deg))
    assert_allclose(turned, angular_error_deg(first, second))
    assert_allclose(roll(roll(first, roll_deg), -roll_deg), first)


def test_rotation_is_proper_and_points_along_its_angles(rng):
    for angles_deg in rng.uniform(-80, 80, (50, 2)):
        matrix = rotation(angles_deg)
        assert_allclose(matrix @ matrix.T, np.eye(3), atol=1e-12)
        assert np.linalg.det(matrix) == pytest.approx(1)
        assert_allclose(to_angles(matrix @ [0, 0, -1]), angles_deg)
