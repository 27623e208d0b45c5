"""The commands use the shipped model by default. Its answers are held only to wide margins."""

import itertools

import cv2
import polars as pl
import pytest
from drawn_face import draw_heads
from footage import write_model
from support import ROOT

from gazeline.geometry.angles import angular_error_deg, roll
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.runtime import OnnxModel
from gazeline.media.video import video_frames
from gazeline.storage.card import SHIPPED_MODEL


@pytest.mark.parametrize("naming", [[], ["--model", "shipped"]])
def test_predict_uses_it_and_does_not_take_it_for_the_demo_s(gazeline, tmp_path, naming):
    image = draw_heads((320, 180, 200))
    cv2.imwrite(str(tmp_path / "face.png"), image[..., ::-1])
    done = gazeline("predict", "face.png", "-o", "gaze.csv", *naming)
    assert done.returncode == 0, done.stderr
    assert "synthetic" not in done.stderr + (tmp_path / "gaze.csv").read_text()
    (face,) = GazeEstimator(SHIPPED_MODEL).estimate(image)
    assert pl.read_csv(tmp_path / "gaze.csv")["yaw_deg"].item() == pytest.approx(face.yaw_deg)


def test_it_predicts_a_dataset_although_it_has_no_reference(gazeline, tmp_path):
    crops = ROOT / "tests/compatibility/stored/crops"
    done = gazeline("predict", crops, "--dataset", "table", "-o", "gaze.csv")
    assert done.returncode == 0, done.stderr
    assert "only synthetic" not in done.stderr
    table = pl.read_csv(tmp_path / "gaze.csv")
    sigma_deg = (table["sigma_pitch_deg"] ** 2 + table["sigma_yaw_deg"] ** 2).sqrt()
    assert table["valid"].to_list() == (sigma_deg <= OnnxModel().max_sigma_deg).to_list()


def test_export_writes_it(gazeline, tmp_path):
    assert gazeline("export", "-o", "gaze.onnx").returncode == 0
    assert (tmp_path / "gaze.onnx").read_bytes() == SHIPPED_MODEL.read_bytes()


def test_a_folder_of_the_same_name_is_reached_by_its_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "shipped", views=1)
    assert OnnxModel("shipped").digest == OnnxModel().digest != OnnxModel("./shipped").digest


def test_it_reads_a_real_face_alike_when_that_is_mirrored_or_rolled(portrait):
    estimator, image = GazeEstimator(), portrait[400:900, 350:850]

    def direction_deg(shown):
        (face,) = estimator.estimate(shown)
        assert face.valid
        return face.pitch_deg, face.yaw_deg

    pitch_deg, yaw_deg = direction_deg(image)
    assert yaw_deg < -5
    assert angular_error_deg(direction_deg(image[:, ::-1]), (pitch_deg, -yaw_deg)) < 6
    rolled = cv2.warpAffine(image, cv2.getRotationMatrix2D((249.5, 249.5), -45, 1), (500, 500))
    assert angular_error_deg(direction_deg(rolled), roll((pitch_deg, yaw_deg), 45)) < 6


def faces_in(video, count):
    """Return the faces in each of a video's first frames."""
    frames = itertools.islice(video_frames(video), count)
    return [faces for _, faces in GazeEstimator().estimate_frames(frames)]


def test_lowered_eyes_are_no_blink_and_look_down(shared, face_model):
    for _, girl in faces_in(shared / "faces/looking-down.mp4", 5):
        assert girl.blink is False
        assert girl.pitch_deg < -5


def test_a_boy_in_half_profile_looks_where_his_near_eye_does(shared, face_model):
    for boy, _, _ in faces_in(shared / "faces/ear-as-faces.mp4", 3):
        assert (boy.valid, boy.left_yaw_deg) == (True, None)
        assert boy.yaw_deg < -35


def test_a_change_of_resolution_keeps_the_person(shared, face_model):
    seen = faces_in(shared / "faces/resolution-change.mkv", 10)
    assert [(face.track, face.valid) for (face,) in seen] == [(1, True)] * 10
