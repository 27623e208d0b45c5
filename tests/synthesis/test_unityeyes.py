from dataclasses import replace

import pytest
import torch
from numpy.testing import assert_allclose
from support import dark_centre_px, write_unityeyes

from gazeline.errors import GazelineError
from gazeline.models.reconstruction import reconstruct_deg
from gazeline.storage.samples.sample import Skipped
from gazeline.synthesis import unityeyes


@pytest.fixture
def read(params):
    def read(folder, reach_deg=60):
        both = (-reach_deg, reach_deg)
        source = {"source": "unityeyes", "path": str(folder), "pitch_deg": both, "yaw_deg": both}
        return list(unityeyes.read(replace(params.synthesize, **source)))

    return read


def test_signs_and_landmarks(read, tmp_path):
    (eye,) = read(write_unityeyes(tmp_path / "imgs", [(0.3404, 0.3879)]))
    assert (eye.true_pitch_deg, eye.true_yaw_deg) == pytest.approx((22.82, -21.67), abs=0.01)
    x_px, y_px = eye.landmarks_px[0]
    assert_allclose(dark_centre_px(eye.patch, 128), [x_px, y_px], atol=0.5)
    iris_radius_px = 40 / 7.5 * 2.56
    wanted_px = [[x_px - iris_radius_px, y_px], [x_px, y_px - iris_radius_px]]
    assert_allclose([eye.landmarks_px[1], eye.landmarks_px[3]], wanted_px, atol=0.01)


def test_real_landmarks_give_back_the_real_gaze(read, shared):
    eyes = read(shared / "unityeyes")
    labels = [eye.landmarks_px for eye in eyes], [eye.radius_px for eye in eyes]
    true_deg = [(eye.true_pitch_deg, eye.true_yaw_deg) for eye in eyes]
    assert len(eyes) == 4
    assert_allclose(reconstruct_deg(*map(torch.tensor, labels)), true_deg, atol=0.2)


def test_eyes_outside_the_range_are_counted(read, tmp_path, capsys):
    folder = write_unityeyes(tmp_path / "imgs", [(0.1, 0), (0.6, 0)])
    assert [eye.image for eye in read(folder, reach_deg=20)] == ["1"]
    assert "1 eyes" in capsys.readouterr().err
    with pytest.raises(GazelineError, match="All 2 eyes"):
        read(folder, reach_deg=1)


@pytest.mark.parametrize("text", ["{", "[]", '{"iris_2d": ["1 + 1"]}', '{"iris_2d": [1]}'])
def test_other_json_is_skipped(read, tmp_path, text):
    (tmp_path / "1.json").write_text(text)
    assert read(tmp_path) == [Skipped("1.json", "not a UnityEyes label file")]
