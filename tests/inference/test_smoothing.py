import numpy as np
from footage import looking_eyes
from numpy.testing import assert_allclose

from gazeline.geometry.screen import point_px
from gazeline.inference.face_gaze import Ray, combine_eyes
from gazeline.inference.rig import Rig
from gazeline.inference.smoothing import OneEuroFilter

SIZES = {"screen_px": (1920, 1080), "screen_mm": (520, 292)}
HEAD_MM = np.array([10.0, 80, 600])


def test_smoothing_calms_a_fixation_and_keeps_up_with_a_saccade(rng):
    true_deg = np.repeat([[0.0, -10], [0, 10]], 100, 0)
    raw_deg, smoother = rng.normal(true_deg, 1), OneEuroFilter()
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
    screen, smoother = Rig.of(**SIZES).screen(), OneEuroFilter()
    for at in range(10):
        eyes = looking_eyes(screen.to_camera_mm([500, 500]), np.add(HEAD_MM, [5 * at, 0, 0]))
        ray = smoother.smooth(combine_eyes(eyes), at / 30)
        assert_allclose(point_px(screen.projection(ray.origin_mm), ray.gaze_deg), 500, atol=3)
