import numpy as np
import pytest

from gazeline.synthesis.demo import render_people


def test_demo_people_have_two_eyes_that_share_a_frame_and_a_target():
    eyes = list(render_people(2, 5))
    assert {eye.person for eye in eyes} == {"synthetic-00", "synthetic-01"}
    assert [eye.time_s for eye in eyes[:10:2]] == pytest.approx([0, 0.5, 1, 1.5, 2])
    for left, right in zip(eyes[::2], eyes[1::2], strict=True):
        assert (left.eye, right.eye) == ("left", "right")
        assert (left.image, left.true_yaw_deg) == (right.image, right.true_yaw_deg)


@pytest.fixture(scope="module")
def six_people():
    return list(render_people(6, 20))


@pytest.mark.parametrize("side", ["left", "right"])
def test_both_demo_eyes_move_left_in_the_image_for_positive_yaw(six_people, side):
    eyes = [eye for eye in six_people if eye.eye == side]
    darkness = np.array([(255.0 - eye.patch[24:32]).mean(0) ** 8 for eye in eyes])
    column = (darkness @ np.arange(96) / darkness.sum(1)).reshape(6, 20)
    moved_px = (column - column.mean(1, keepdims=True)).ravel()
    assert np.corrcoef(moved_px, [eye.true_yaw_deg for eye in eyes])[0, 1] < -0.5
