import base64
import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from drawn_face import DrawnFaceFinder, draw_heads
from numpy.testing import assert_allclose
from support import ROOT

from gazeline.geometry.mirroring import View
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.runtime import OnnxModel
from gazeline.inference.serving import ServedModel
from gazeline.storage.card import SHIPPED
from gazeline.tracking import pyfunc

PICTURE = draw_heads((180, 180, 200), (480, 180, 160))
PNG = cv2.imencode(".png", PICTURE[..., ::-1])[1].tobytes()
BLANK = {"patches": np.zeros((2, 64, 96), int), "is_right": [False, True]}


@pytest.fixture(scope="module")
def served():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gazeline.inference.estimator.Landmarker", lambda path: DrawnFaceFinder())
        yield ServedModel(SHIPPED)


def test_a_picture_in_any_form_gets_the_estimator_s_answer(served):
    expected = GazeEstimator(face_model=DrawnFaceFinder()).estimate(PICTURE)
    forms = [PNG, base64.encodebytes(PNG).decode(), PICTURE, PICTURE.astype(int)]
    answer = json.loads(json.dumps(served.predict({"pictures": forms}), allow_nan=False))
    assert [row["picture"] for row in answer["faces"]] == [0, 0, 1, 1, 2, 2, 3, 3]
    yaws_deg = [row["yaw_deg"] for row in answer["faces"]]
    assert_allclose(yaws_deg, [face.yaw_deg for face in expected] * 4, atol=0.01)
    assert "Guessed" in answer["caveat"]


def test_requests_side_by_side_get_their_own_answers(served):
    requests = [{"pictures": [draw_heads((x_px, 180, 200))]} for x_px in (150, 250, 350, 450)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(served.predict, requests)) == list(map(served.predict, requests))


def test_a_picture_that_cannot_be_read_gets_a_row_and_text_is_no_path(served, tmp_path):
    (tmp_path / "face.png").write_bytes(PNG)
    pictures = [str(tmp_path / "face.png"), PNG[:200], draw_heads()]
    rows = served.predict({"pictures": pictures})["faces"]
    notes = ["not a picture's file in base64", "not a readable image", "no face found"]
    assert [(row["valid"], row["note"]) for row in rows] == [(False, note) for note in notes]


def test_patches_take_a_head_pose_that_may_be_unknown(served, rng):
    patches, is_right = rng.integers(0, 256, (2, 64, 96), np.uint8), np.array([False, True])
    inputs = {"patches": patches.tolist(), "is_right": is_right.tolist()}
    posed_deg = served.predict(inputs | {"head_deg": [[None, None], [15, 25]]})["gaze_deg"]
    head_deg = np.array([[np.nan, np.nan], [15, 25]])
    expected = OnnxModel().estimate(patches, View(is_right, np.zeros(2)), head_deg)
    assert_allclose(posed_deg, expected.gaze_deg, atol=0.01)
    changes_deg = np.abs(posed_deg - served.predict(inputs)["gaze_deg"]).max(axis=1)
    assert (changes_deg > 0.01).tolist() == [False, True]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([PNG], "either pictures, or patches"),
        (BLANK | {"pictures": [PNG]}, "either pictures, or patches"),
        (BLANK | {"head_pose": [[0, 0]] * 2}, "either pictures, or patches"),
        ({"pictures": "abcd"}, "must be a list"),
        ({"pictures": [PICTURE / 255]}, "whole numbers"),
        (BLANK | {"patches": np.zeros((2, 36, 60))}, "N×64×96"),
        (BLANK | {"patches": BLANK["patches"] + 256}, "from 0 to 255"),
        (BLANK | {"is_right": [True]}, "is_right must be an array of 2"),
        (BLANK | {"is_right": [0, 2]}, "true or false"),
        (BLANK | {"head_deg": [0, 0]}, "2×2"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(served, inputs, message):
    with pytest.raises(pyfunc.MlflowException, match=message):
        served.predict(inputs)


def test_the_loader_that_the_first_release_registered_still_loads_its_models():
    model = pyfunc._load_pyfunc(str(ROOT / "tests/compatibility/stored/model"))
    left_deg, right_deg = model.predict(BLANK)["gaze_deg"]
    assert_allclose(left_deg, right_deg * [1, -1], atol=0.01)
