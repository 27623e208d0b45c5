import copy

import cv2
import numpy as np
import pytest
from footage import scene, write_model
from numpy.testing import assert_allclose, assert_array_equal
from support import read_all

from gazeline.errors import GazelineError
from gazeline.geometry.angles import angular_error_deg, roll
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.rig import Rig
from gazeline.media.images import read_image
from gazeline.models.estimates import Estimates


@pytest.fixture
def estimator(iris_finder):
    return GazeEstimator(iris_finder)


def direction(estimator, image):
    (face,) = estimator.estimate(image)
    assert face.valid
    return np.array([face.pitch_deg, face.yaw_deg])


def answering(model, gaze_deg, sigma_deg=((3, 3), (3, 3)), **facts):
    """A model that gives the left and the right eye these answers, whatever it sees."""
    model = copy.copy(model)
    answers = Estimates(np.array(gaze_deg, float), np.array(sigma_deg, float), np.zeros((2, 10, 2)))
    vars(model).update(facts, estimate=lambda patches, view: answers)
    return model


def test_real_eyes_to_image_right_and_to_image_left(estimator, portrait, shared):
    assert direction(estimator, portrait)[1] < -8
    assert direction(estimator, read_image(shared / "faces/laptop-frame.jpg", 3))[1] > 4


def test_a_mirrored_picture_negates_yaw_unless_it_is_known_to_be(estimator, iris_finder, portrait):
    plain_deg = direction(estimator, portrait)
    assert angular_error_deg(direction(estimator, portrait[:, ::-1]), plain_deg * [1, -1]) < 3
    knowing = GazeEstimator(iris_finder, Rig.of(mirrored=True))
    assert_array_equal(direction(knowing, portrait[:, ::-1]), plain_deg)


@pytest.mark.parametrize("clockwise_deg", [30, -30])
def test_a_rolled_picture_turns_the_direction(estimator, portrait, clockwise_deg):
    turn = cv2.getRotationMatrix2D((639.5, 959), -clockwise_deg, 1)
    plain_deg = direction(estimator, portrait)
    rolled_deg = direction(estimator, cv2.warpAffine(portrait, turn, (1280, 1919)))
    assert angular_error_deg(rolled_deg, roll(plain_deg, clockwise_deg)) < 3
    assert angular_error_deg(rolled_deg, plain_deg) > 6


def test_grey_and_deep_frames_give_the_same_direction(estimator, portrait):
    grey = cv2.cvtColor(portrait, cv2.COLOR_RGB2GRAY)
    for image in (grey, grey.astype(np.uint16) * 16, portrait / 255):
        assert angular_error_deg(direction(estimator, image), direction(estimator, portrait)) < 2
    for wrong in (None, grey[0], portrait.transpose(2, 0, 1), grey[:0]):
        with pytest.raises(GazelineError, match="A frame is an array"):
            estimator.estimate(wrong)


def test_a_look_into_the_camera_from_its_side_is_in_the_camera_s_frame(iris_finder, portrait):
    estimator = GazeEstimator(
        answering(iris_finder, [[0, 0], [0, 0]]), Rig.of(screen_px=(1920, 1080))
    )
    (face,) = estimator.estimate(scene(portrait, (520, 200, 140)))
    assert face.yaw_deg == pytest.approx(
        np.degrees(np.arctan((face.face_x_px - 319.5) / 512)), abs=0.3
    )
    assert_allclose([face.x_px, face.y_px], [960, -56], atol=8)  # 10 mm above the top's middle


def test_the_surer_eye_counts_more_and_scaled_labels_are_undone(iris_finder, portrait):
    image = scene(portrait, (320, 180, 200))
    model = answering(iris_finder, [[10, 0], [0, 0]], [[1, 1], [3, 3]])
    (face,) = GazeEstimator(model).estimate(image)
    assert face.pitch_deg == pytest.approx(
        0.9 * face.left_pitch_deg + 0.1 * face.right_pitch_deg, abs=0.05
    )
    assert face.left_pitch_deg - face.right_pitch_deg == pytest.approx(10, abs=0.5)
    assert face.sigma_yaw_deg == pytest.approx(0.9**0.5)
    (scaled,) = GazeEstimator(answering(model, [[10, 0], [0, 0]], convention="scaled")).estimate(
        image
    )
    zoom = 600 / scaled.origin_z_mm
    assert zoom > 1.3
    assert scaled.left_pitch_deg - scaled.right_pitch_deg == pytest.approx(10 * zoom, abs=0.7)


@pytest.mark.parametrize(
    ("gaze_deg", "sigma_deg", "note"),
    [(0, 9, "eyes unclear"), (100, 3, "gaze misses the screen's plane")],
)
def test_a_doubtful_row_is_invalid_and_keeps_its_direction(
    iris_finder, portrait, gaze_deg, sigma_deg, note
):
    model = answering(iris_finder, [[0, gaze_deg]] * 2, [[sigma_deg] * 2] * 2, usual_sigma_deg=4)
    (face,) = GazeEstimator(model, Rig.of(screen_px=(800, 600))).estimate(portrait)
    assert (face.valid, face.note, face.x_px is None) == (False, note, gaze_deg == 100)
    assert face.yaw_deg is not None


def test_a_head_behind_the_screen_has_no_valid_point(iris_finder, portrait):
    rig = Rig.of(screen_px=(800, 600), camera_at_mm=(100, -10, -3000))
    assert GazeEstimator(iris_finder, rig).estimate(portrait)[0].note == "head behind the screen"


def test_no_face_and_half_a_face(estimator, portrait):
    (face,) = estimator.estimate(portrait[1200:])
    assert (face.valid, face.note, face.yaw_deg) == (False, "no face found", None)
    estimator.estimate(portrait[400:900, 300:800], 0)
    for number, left_px in enumerate(range(280, 139, -20), 1):
        (face,) = estimator.estimate(portrait[400:900, left_px : left_px + 500], number / 25)
    assert (face.valid, face.left_yaw_deg) == (True, None)
    assert face.yaw_deg == pytest.approx(face.right_yaw_deg)


def test_one_person_is_never_swapped_for_a_bystander_while_hidden(iris_finder, portrait):
    estimator, both = GazeEstimator(iris_finder, person="007"), [(420, 180, 200), (100, 100, 90)]
    faces = [
        estimator.estimate(scene(portrait, *shown), number / 25)
        for number, shown in enumerate([both, both[1:], both])
    ]
    assert [(face.person, face.valid) for (face,) in faces] == [
        ("007", x) for x in (True, False, True)
    ]
    assert faces[2][0].face_x_px > 380


def test_training_and_prediction_cut_the_same_patches(iris_finder, portrait, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), portrait[300:1000, 200:1000, ::-1])
    cv2.imwrite(str(tmp_path / "b.png"), portrait[560:620, 490:590])
    (tmp_path / "samples.csv").write_text("image,person\na.png,ann\nb.png,ann\n")
    left, right, crop = read_all("table", tmp_path)
    assert crop.reason == "no face found; a crop of one eye needs the column eye"
    seen, model = [], copy.copy(iris_finder)
    model.estimate = lambda patches, view: (
        seen.append(patches) or iris_finder.estimate(patches, view)
    )
    GazeEstimator(model).estimate(portrait[300:1000, 200:1000])
    assert (left.eye, right.eye) == ("left", "right")
    assert_array_equal(seen[0], [left.patch, right.patch])


def test_a_model_of_faces_gives_one_direction(face_model, portrait, tmp_path):
    estimator = GazeEstimator(write_model(tmp_path, "face_resnet", views=1))
    (face,) = estimator.estimate(portrait)
    assert (face.valid, face.left_yaw_deg, len(face.eyes)) == (True, None, 1)
    assert (estimator.draw(portrait, [face]) != portrait).any()


def test_the_overlay_s_iris_is_on_the_iris_and_its_arrow_points_along_the_gaze(estimator, portrait):
    for image, sign in ((portrait, 1), (portrait[:, ::-1], -1)):
        (face,) = estimator.estimate(image)
        drawn = estimator.draw(image, [face])[540:660]
        arrow_x_px, iris_x_px = (
            np.nonzero(np.abs(drawn - colour).max(2) < 60)[1].mean()
            for colour in ((255, 215, 0), (0, 255, 120))
        )
        assert 639.5 + sign * (iris_x_px - 639.5) == pytest.approx((543 + 662) / 2, abs=5)
        assert sign * (arrow_x_px - iris_x_px) > 15
