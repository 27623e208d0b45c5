import threading
import time
from operator import length_hint
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from drawn_face import DrawnFaceFinder, Head, draw_heads
from footage import scene, write_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from support import read_all

from gazeline.errors import GazelineError
from gazeline.geometry.angles import angular_error_deg, roll
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.rig import Rig
from gazeline.inference.runtime import OnnxModel
from gazeline.media.images import read_image
from gazeline.media.video import Frame
from gazeline.models.estimates import Estimates

LOOKING = draw_heads(Head(320, 180, 220, gaze_deg=(8, -15)))
# A head that is turned by 20° to its own right, and then rolled by 60°.
ON_ITS_SIDE = (Rotation.from_euler("z", 1.05) * Rotation.from_euler("y", 0.35)).as_rotvec()


def direction_deg(estimator, image):
    (face,) = estimator.estimate(image)
    assert face.valid
    return np.array([face.pitch_deg, face.yaw_deg])


def make_answer(model, gaze_deg, sigma_deg=((3, 3), (3, 3))):
    """Make a model give the left and the right eye these answers, whatever it sees."""
    answers = Estimates(np.array(gaze_deg, float), np.array(sigma_deg, float), np.zeros((2, 10, 2)))
    model.estimate = lambda patches, view, head_deg: answers


@pytest.fixture(params=["drawn", "real"])
def subject(request):
    """A way to make an estimator, and a picture of someone who looks to image right."""
    if request.param == "drawn":
        return request.getfixturevalue("new_estimator"), LOOKING
    portrait = request.getfixturevalue("portrait")
    return request.getfixturevalue("new_real_estimator"), portrait[400:900, 350:850]


def test_the_true_gaze_is_found_wherever_the_head_is_and_however_it_is_turned(new_estimator, rng):
    estimator = new_estimator()
    for _ in range(20):
        place_px, gaze_deg = rng.uniform([220, 140], [420, 220]), rng.uniform(-12, 12, 2)
        image = draw_heads(Head(*place_px, 220, gaze_deg, turn=rng.uniform(-0.3, 0.3, 3)))
        assert angular_error_deg(direction_deg(estimator, image), gaze_deg) < 3


def test_the_point_on_the_screen_is_the_one_that_is_looked_at(new_estimator, rng):
    estimator = new_estimator(Rig.of(screen_px=(1920, 1080)))
    for target_px in rng.uniform([300, 100], [1620, 800], (10, 2)):
        head = Head(*rng.uniform([250, 150], [390, 210]), 200)
        head.target_mm = estimator.screen.to_camera_mm(target_px)
        (face,) = estimator.estimate(draw_heads(head))
        assert_allclose([face.x_px, face.y_px], target_px, atol=100)  # about 2°


def test_real_eyes_to_image_right_and_to_image_left(new_real_estimator, portrait, shared):
    estimator = new_real_estimator()
    assert direction_deg(estimator, portrait)[1] < -8
    assert direction_deg(estimator, read_image(shared / "faces/laptop-frame.jpg", 3))[1] > 4


def test_a_mirrored_picture_negates_yaw_unless_it_is_known_to_be(subject):
    new, image = subject
    estimator, mirrored = new(), image[:, ::-1]
    plain_deg = direction_deg(estimator, image)
    assert angular_error_deg(direction_deg(estimator, mirrored), plain_deg * [1, -1]) < 3
    assert_array_equal(direction_deg(new(Rig.of(mirrored=True)), mirrored), plain_deg)


def test_a_rolled_picture_turns_the_direction(subject):
    new, image = subject
    estimator, size_px = new(), np.array(image.shape[1::-1])
    plain_deg = direction_deg(estimator, image)
    for clockwise_deg in (30, -30):
        turn = cv2.getRotationMatrix2D((size_px - 1) / 2, -clockwise_deg, 1)
        rolled_deg = direction_deg(estimator, cv2.warpAffine(image, turn, size_px))
        assert angular_error_deg(rolled_deg, roll(plain_deg, clockwise_deg)) < 3
        assert angular_error_deg(rolled_deg, plain_deg) > 6


def test_deep_frames_give_the_same_direction_and_other_arrays_are_refused(new_estimator):
    estimator = new_estimator()
    for image in (LOOKING.astype(np.uint16) * 16, LOOKING / 255):
        assert_allclose(direction_deg(estimator, image), direction_deg(estimator, LOOKING), atol=1)
    for wrong in (None, LOOKING[0, 0], LOOKING.transpose(2, 0, 1), LOOKING[:0]):
        with pytest.raises(GazelineError, match="A frame is an array"):
            estimator.estimate(wrong)


def test_a_grey_photograph_gives_the_same_direction(new_real_estimator, portrait):
    estimator, colour = new_real_estimator(), portrait[400:900, 350:850]
    colour_deg, grey = direction_deg(estimator, colour), cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
    for image in (grey, grey.astype(np.uint16) * 16):
        assert angular_error_deg(direction_deg(estimator, image), colour_deg) < 2


def test_a_look_into_the_camera_from_its_side_is_in_the_camera_s_frame(model, new_estimator):
    make_answer(model, [[0, 0], [0, 0]])
    (face,) = new_estimator(Rig.of(screen_px=(1920, 1080))).estimate(draw_heads((520, 200, 140)))
    off_axis_deg = np.degrees(np.arctan((face.face_x_px - 319.5) / 512))
    assert face.yaw_deg == pytest.approx(off_axis_deg, abs=0.3)
    assert_allclose([face.x_px, face.y_px], [960, -56], atol=8)  # 10 mm above the top's middle


def test_the_surer_eye_counts_more_and_scaled_labels_are_undone(model, new_estimator):
    make_answer(model, [[10, 0], [0, 0]], [[1, 1], [3, 3]])
    (face,) = new_estimator().estimate(LOOKING)
    weighted_deg = 0.9 * face.left_pitch_deg + 0.1 * face.right_pitch_deg
    assert face.pitch_deg == pytest.approx(weighted_deg, abs=0.05)
    assert face.left_pitch_deg - face.right_pitch_deg == pytest.approx(10, abs=0.5)
    assert face.sigma_yaw_deg == pytest.approx(0.9**0.5)
    model.convention = "scaled"
    (scaled,) = new_estimator().estimate(LOOKING)
    zoom = 600 / scaled.origin_z_mm
    assert zoom > 1.3
    assert scaled.left_pitch_deg - scaled.right_pitch_deg == pytest.approx(10 * zoom, abs=0.7)


@pytest.mark.parametrize(
    ("head", "yaw_deg", "sigma_deg", "note"),
    [
        (Head(320, 180, 200, eyes_closed=True), 0, 3, "eyes closed"),
        (Head(320, 180, 200, turn=(0, 1.15, 0)), 0, 3, "head turned too far"),
        (Head(320, 180, 200, sunglasses=True), 0, 3, "eyes hidden"),
        (Head(320, 180, 200), 0, 9, "eyes unclear"),
        (Head(320, 180, 200), 100, 3, "gaze misses the screen's plane"),
    ],
)
def test_a_doubtful_row_is_invalid_and_keeps_its_direction(
    model, new_estimator, head, yaw_deg, sigma_deg, note
):
    make_answer(model, [[0, yaw_deg]] * 2, [[sigma_deg] * 2] * 2)
    model.usual_sigma_deg = 4
    (face,) = new_estimator(Rig.of(screen_px=(800, 600))).estimate(draw_heads(head))
    assert (face.valid, face.note, face.blink) == (False, note, head.eyes_closed)
    assert (face.x_px is None) == (yaw_deg == 100)
    assert face.yaw_deg is not None


@pytest.mark.parametrize(
    ("left_deg", "right_deg", "note"),
    [
        ((0, 14), (0, -14), "eyes disagree"),
        ((0, -14), (0, 14), "eyes disagree"),
        ((14, 0), (-14, 0), "eyes disagree"),
        ((5, 24), (-5, 16), None),
        ((0, -10), (0, 10), None),  # From so near, parallel eyes are already 9° apart.
    ],
)
def test_eyes_that_disagree_are_invalid(model, new_estimator, left_deg, right_deg, note):
    make_answer(model, [left_deg, right_deg])
    assert new_estimator().estimate(LOOKING)[0].note == note


def test_a_head_behind_the_screen_has_no_valid_point(new_estimator):
    rig = Rig.of(screen_px=(800, 600), camera_at_mm=(100, -10, -3000))
    assert new_estimator(rig).estimate(LOOKING)[0].note == "head behind the screen"


@pytest.mark.parametrize(
    ("heads", "note"), [([], "no face found"), ([(99, 99, 55)], "face too small")]
)
def test_a_frame_with_no_readable_face_has_a_row_that_says_why(new_estimator, heads, note):
    (face,) = new_estimator().estimate(draw_heads(*heads))
    assert (face.valid, face.note, face.yaw_deg) == (False, note, None)


def test_half_a_face_gives_the_gaze_of_its_one_eye(new_estimator):
    (face,) = new_estimator().estimate(LOOKING[:, :365])
    assert (face.valid, face.left_yaw_deg) == (True, None)
    assert face.yaw_deg == pytest.approx(face.right_yaw_deg)


@pytest.mark.parametrize(
    ("turn_rad", "sides"), [(0.85, ["left"]), (-0.85, ["right"]), (0.55, ["left", "right"])]
)
def test_a_head_turned_well_aside_is_read_by_its_near_eye(new_estimator, turn_rad, sides):
    (face,) = new_estimator().estimate(draw_heads(Head(320, 180, 200, turn=(0, turn_rad, 0))))
    assert [eye.side for eye in face.eyes] == sides
    # The gaze starts at that eye, which is nearer than the middle of the head, at 461 mm.
    assert (face.origin_z_mm < 450) == (len(sides) == 1)


def test_a_real_face_is_followed_half_out_of_the_frame(new_real_estimator, portrait):
    estimator = new_real_estimator()
    assert estimator.estimate(portrait[1200:])[0].note == "no face found"
    for number, left_px in enumerate(range(300, 139, -20)):
        (face,) = estimator.estimate(portrait[400:900, left_px : left_px + 500], number / 25)
    assert (face.valid, face.left_yaw_deg) == (True, None)


def test_one_person_is_never_swapped_for_a_bystander_while_hidden(new_estimator):
    estimator, both = new_estimator(person="007"), [(420, 180, 200), (100, 100, 90)]
    faces = [
        estimator.estimate(draw_heads(*shown), number / 25)
        for number, shown in enumerate([both, both[1:], both])
    ]
    assert [(face.person, face.valid) for (face,) in faces] == [
        ("007", x) for x in (True, False, True)
    ]
    assert faces[2][0].face_x_px > 380


def test_frames_on_two_threads_get_the_same_results_and_damage_is_raised_last(subject):
    new, image = subject
    frames = [Frame(np.roll(image, 4 * number, axis=1), number / 25) for number in range(5)]
    frames[2] = Frame(None, 0.08, problem="damaged frame")

    def breaking():
        yield from frames
        raise GazelineError("cut short")

    results, estimator = [], new(smooth=True)
    with pytest.raises(GazelineError, match="cut short"):
        results.extend(faces for _, faces in new(smooth=True).estimate_frames(breaking()))
    assert [face.note for face in results.pop(2)] == ["damaged frame"]
    assert results == [estimator.estimate(x.image, x.time_s) for x in frames if x.problem is None]


def test_a_batch_gives_each_face_its_own_eyes(new_estimator):
    gazes_deg = [[(4 * number - 8, yaw_deg) for yaw_deg in (-15, 10)] for number in range(5)]
    images = [
        draw_heads(Head(160, 180, 200, gaze_deg=first), Head(480, 180, 170, gaze_deg=second))
        for first, second in gazes_deg
    ]
    frames = [Frame(image, number / 25) for number, image in enumerate(images)]
    results = [faces for _, faces in new_estimator().estimate_frames(frames)]
    assert len({face.yaw_deg for faces in results for face in faces}) == 10
    estimator = new_estimator()
    assert results == [estimator.estimate(frame.image, frame.time_s) for frame in frames]


def test_a_camera_s_result_waits_for_only_one_more_frame(new_estimator):
    frames = iter([Frame(LOOKING, number / 25) for number in range(4)])
    left = [length_hint(frames) for _ in new_estimator().estimate_frames(frames, "camera")]
    assert left == [2, 1, 0, 0]


def test_pictures_side_by_side_get_the_same_results(new_real_estimator, portrait, monkeypatch):
    monkeypatch.setattr("gazeline.inference.estimator.core_count", lambda: 3)
    images = [scene(portrait, (200 + 50 * number, 180, 200)) for number in range(4)]
    estimator = new_real_estimator()
    results = [faces for _, faces in estimator.estimate_frames(map(Frame, images), "folder")]
    assert len({face.face_x_px for (face,) in results}) == 4
    assert results == [estimator.estimate(image) for image in images]


def test_another_face_finder_is_called_by_one_thread(new_estimator, monkeypatch):
    monkeypatch.setattr("gazeline.inference.estimator.core_count", lambda: 3)
    threads = set()

    def detect(image, window):
        threads.add(threading.get_ident())
        time.sleep(0.001)  # so that another thread would get its turn
        return []

    estimator = new_estimator(face_model=Mock(spec=["detect"], detect=detect))
    assert len(list(estimator.estimate_frames([Frame(LOOKING)] * 4, "folder"))) == 4
    assert len(threads) == 1


def test_training_and_prediction_cut_the_same_patches(model, new_estimator, tmp_path, monkeypatch):
    monkeypatch.setattr("gazeline.datasets.readers.table.Landmarker", lambda _: DrawnFaceFinder())
    image = draw_heads(Head(250, 170, 220, gaze_deg=(5, 10), turn=(0.1, 0.2, 0.3)))
    cv2.imwrite(str(tmp_path / "a.png"), image[..., ::-1])
    cv2.imwrite(str(tmp_path / "b.png"), LOOKING[130:180, 250:310])
    (tmp_path / "samples.csv").write_text("image,person\na.png,ann\nb.png,ann\n")
    left, right, crop = read_all("table", tmp_path)
    assert (left.eye, right.eye) == ("left", "right")
    assert crop.reason == "no face found; a crop of one eye needs the column eye"
    model.estimate = Mock(wraps=model.estimate)
    new_estimator().estimate(image)
    assert_array_equal(model.estimate.call_args.args[0], [left.patch, right.patch])


@pytest.mark.parametrize(
    ("head", "expected_deg"),
    [
        (Head(320, 180, 200, turn=(0, 0.35, 0)), (0, 20)),  # the nose points to image left
        (Head(320, 180, 200, turn=(-0.35, 0, 0)), (20, 0)),  # and here up
        (Head(520, 180, 140), (0, -21)),  # It faces past the camera, to the image's right.
        (Head(320, 180, 200, turn=ON_ITS_SIDE), (0, 20)),
    ],
)
def test_the_model_gets_the_head_s_pose_as_each_patch_shows_it(
    model, new_estimator, head, expected_deg
):
    model.estimate = Mock(wraps=model.estimate)
    new_estimator().estimate(draw_heads(head))
    _, view, head_deg = model.estimate.call_args.args
    assert view.is_right.tolist() == [False, True]
    assert_allclose(head_deg.mean(axis=0), expected_deg, atol=4)
    assert head_deg[0, 1] < head_deg[1, 1] - 4  # The left eye lies further to the image's right.


def test_a_model_of_faces_gives_one_direction(tmp_path):
    folder = write_model(tmp_path, "face_resnet", views=1)
    estimator = GazeEstimator(folder, face_model=DrawnFaceFinder())
    (face,) = estimator.estimate(LOOKING)
    assert (face.valid, face.left_yaw_deg, len(face.eyes)) == (True, None, 1)
    assert (estimator.draw(LOOKING, [face]) != LOOKING).any()


def test_a_model_of_synthetic_eyes_is_refused_unless_the_user_insists(tmp_path):
    model = OnnxModel(write_model(tmp_path, views=1, synthetic=True))
    with pytest.raises(
        GazelineError, match=r"gazeline init ws --dataset columbia(?s:.*)--allow-syn"
    ):
        GazeEstimator(model)
    estimator = GazeEstimator(model, allow_synthetic=True, face_model=DrawnFaceFinder())
    assert "only synthetic eyes" in estimator.caveat
