import numpy as np
from footage import looking_eyes
from numpy.testing import assert_allclose

from gazeline.geometry.screen import point_px, point_sigma_px
from gazeline.inference.face_gaze import combine_eyes
from gazeline.inference.rig import Rig

SIZES = {"screen_px": (1920, 1080), "screen_mm": (520, 292)}
HEAD_MM = np.array([10.0, 80, 600])


def test_a_target_stays_put_on_a_tilted_screen_as_the_head_moves_and_either_eye_leads(rng):
    screen = Rig(**SIZES, screen_pose=((0, 3.0, 0.3), (250, 20, 10))).screen()
    for target_px in rng.uniform(0, screen.size_px, (30, 2)):
        head_mm, turn = HEAD_MM + rng.uniform(-50, 50, 3), rng.uniform(-0.5, 0.5, 3)
        eyes = looking_eyes(screen.to_camera_mm(target_px), head_mm, turn)
        eyes[0].sigma_deg[:] *= rng.uniform(0.2, 5)
        ray = combine_eyes(eyes)
        assert_allclose(point_px(screen.projection(ray.origin_mm), ray.gaze_deg), target_px, atol=6)


def test_sigma_in_pixels_is_the_spread_of_the_points(rng):
    projection = Rig.of(**SIZES).screen().projection(HEAD_MM)
    gaze_deg, sigma_deg = np.array([-12.0, 20]), np.array([0.5, 2])
    points_px = point_px(projection, rng.normal(gaze_deg, sigma_deg, (20_000, 2)))
    assert_allclose(point_sigma_px(projection, gaze_deg, sigma_deg), points_px.std(0), rtol=0.03)
