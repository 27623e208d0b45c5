import numpy as np
import pytest
from drawn_face import Head, draw_heads
from footage import write_video

from gazeline.inference.overlay import GAZE_RGB, IRIS_RGB
from gazeline.inference.predict import predict
from gazeline.media.video import video_frames
from gazeline.storage.tables.logs import read_table


def mean_x_px(image, colour):
    return np.nonzero(np.abs(image.astype(int) - colour).max(2) < 60)[1].mean()


@pytest.mark.parametrize("yaw_deg", [-15, 15])
def test_the_iris_is_drawn_on_the_iris_and_the_arrow_points_along_the_gaze(new_estimator, yaw_deg):
    estimator, image = new_estimator(), draw_heads(Head(320, 180, 220, gaze_deg=(0, yaw_deg)))
    drawn = estimator.draw(image, estimator.estimate(image))[135:180]  # a band with the eyes alone
    iris_x_px = mean_x_px(drawn, IRIS_RGB)
    assert iris_x_px == pytest.approx(mean_x_px(image, (0, 0, 0)), abs=2)
    # A positive yaw is toward the image's left.
    assert np.sign(yaw_deg) * (iris_x_px - mean_x_px(drawn, GAZE_RGB)) > 15


def test_the_iris_is_drawn_on_a_real_iris(new_real_estimator, portrait):
    estimator = new_real_estimator()
    drawn = estimator.draw(portrait, estimator.estimate(portrait))[540:660]
    assert mean_x_px(drawn, IRIS_RGB) == pytest.approx((543 + 662) / 2, abs=5)
    assert mean_x_px(drawn, GAZE_RGB) > mean_x_px(drawn, IRIS_RGB) + 15


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_the_overlay_keeps_the_video_s_times(new_estimator, tmp_path, suffix):
    times_s, faces = [0, 0.04, 0.5, 0.52], [[]] + [[Head(320, 180, 200, gaze_deg=(0, 15))]] * 3
    video = write_video(tmp_path / "=a [1].mkv", [draw_heads(*x) for x in faces], times_s)
    output, overlay = tmp_path / f"new [2]/gaze{suffix}", tmp_path / "new [2]/gaze.mp4"
    predict(video, new_estimator(), output, overlay=overlay)
    table, frames = read_table(output), list(video_frames(overlay))
    assert table.select("person", "time_s").rows() == [("=a [1] face 1", x) for x in times_s]
    assert table["valid"].to_list() == [False, False, True, True]
    assert not {"x_px", "raw_yaw_deg"} & set(table.columns)
    assert "intrinsics" in table["caveat"][0]
    assert [frame.time_s for frame in frames] == times_s
    assert (np.abs(frames[3].image.astype(int) - GAZE_RGB).max(2) < 60).sum() > 50
    assert set(output.parent.iterdir()) == {output, overlay}
