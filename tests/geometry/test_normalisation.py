import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import dark_centre_px

from gazeline.geometry.angles import to_angles, to_vector
from gazeline.geometry.camera import FACE_MM, Camera, HeadPose, rotation_matrix
from gazeline.geometry.mirroring import View
from gazeline.geometry.normalisation import Normalisation, head_angles_deg, rescaled_deg
from gazeline.geometry.patch import cut_patch

CAMERA = Camera(
    np.array([[990.0, 0, 630], [0, 1000, 365], [0, 0, 1]]), np.array([-0.16, 0.3, 0.002, -0.003, 0])
)


def random_head(rng):
    return HeadPose.of(rng.uniform(-0.6, 0.6, 3), rng.uniform([-170, -90, 400], [170, 40, 800]))


def test_the_worked_case():
    head, centre_mm = rotation_matrix([0.1, -0.2, 0.05]), np.array([40.0, 20, 500])
    view, direction = Normalisation.of(CAMERA, centre_mm, head), [-100, 120, 0] - centre_mm
    assert_allclose(view.label_deg(direction), [-13.465, 10.767], atol=0.001)
    assert_allclose(view.label_deg(direction, "scaled"), [-11.386, 9.040], atol=0.001)
    assert_allclose(head_angles_deg(view.rotation @ head), [-7.699, -16.232], atol=0.001)
    assert_allclose(rescaled_deg([-13.465, 10.767], view.zoom), [-11.386, 9.040], atol=0.001)


@pytest.mark.parametrize("convention", ["unscaled", "scaled"])
def test_labels_invert(rng, convention):
    for head in (random_head(rng) for _ in range(30)):
        view = Normalisation.of(CAMERA, head.centre_mm("left"), head.rotation)
        directions = to_vector(rng.uniform(-60, 60, (5, 2)))
        assert_allclose(
            view.direction(view.label_deg(directions, convention), convention), directions
        )


def test_a_stores_view_is_the_same_turn(rng):
    for head in (random_head(rng) for _ in range(30)):
        view, gaze_deg = (
            Normalisation.of(CAMERA, head.centre_mm(None), head.rotation),
            rng.uniform(-40, 40, (1, 2)),
        )
        stored = View(np.array([False]), np.array([view.roll_deg]), view.toward_deg[None])
        assert_allclose(stored.gaze_to_model(gaze_deg), view.label_deg(to_vector(gaze_deg)))
        assert_allclose(stored.gaze_from_model(stored.gaze_to_model(gaze_deg)), gaze_deg)
        assert_allclose(to_angles(view.direction([0, 0])), view.toward_deg)


def test_a_spot_lands_at_its_physical_place_through_a_distorting_lens(rng):
    for head in (random_head(rng) for _ in range(10)):
        view, place_mm = (
            Normalisation.of(CAMERA, head.centre_mm("right"), head.rotation),
            rng.uniform(-6, 6, 2),
        )
        spot_px = CAMERA.project([view.centre_mm + place_mm @ view.rotation[:2]])[0]
        image = np.full((720, 1280), 255, np.uint8)
        cv2.circle(image, np.rint(16 * spot_px).astype(int).tolist(), 16 * 6, 0, -1, cv2.LINE_AA, 4)
        assert_allclose(
            dark_centre_px(cut_patch(image, view), 3), [47.5, 31.5] + 2.56 * place_mm, atol=0.5
        )


def test_pnp_finds_the_pose(rng):
    for head in (random_head(rng) for _ in range(100)):
        found = HeadPose.fit(
            CAMERA, CAMERA.project(FACE_MM @ head.rotation.T + head.translation_mm)
        )
        assert_allclose(found.rotation, head.rotation, atol=1e-3)
        assert_allclose(found.translation_mm, head.translation_mm, atol=0.1)
