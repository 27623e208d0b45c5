import numpy as np
import pytest
from numpy.testing import assert_allclose

from gazeline.errors import GazelineError
from gazeline.storage.tables.logs import read_logs, read_table

SCREEN_PX = np.array([1920.0, 1080.0])


def test_openface_has_our_signs_and_its_lost_frames_no_gaze(tmp_path):
    header = "face_id, timestamp, success, gaze_angle_x, gaze_angle_y, x_0, X_0, " + ", ".join(
        f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz"
    )
    rows = ["0,0,1,0.1,0,1,2,0.6,0,-0.8,0,0,-1", "1,0,1,0,0.1,1,2,0,0,-1,0,0.6,-0.8"]
    (tmp_path / "ann.csv").write_text("\n".join([header, *rows, "0,1,0,0,0,0,0,0,0,0,0,0,0"]))
    table = read_table(tmp_path / "ann.csv")
    assert table["person"].to_list() == ["ann face 0", "ann face 1", "ann face 0"]
    wanted = [[0, -5.73, -36.87, 0], [-5.73, 0, 0, -36.87], [np.nan] * 4]
    found = table.select("pitch_deg", "yaw_deg", "right_yaw_deg", "left_pitch_deg")
    assert_allclose(found, wanted, atol=0.01)


def test_tobii_gives_pixels_from_the_eyes_that_it_found(tmp_path):
    rows = [
        "Time LGazePos2dx LGazePos2dy LValidity RGazePos2dx RGazePos2dy RValidity",
        "5000000 0.5 0.25 0 0.6 0.25 0",
        "5500000 0.5 0.5 1 0.9 0.9 3",
        "6000000 -1 -1 4 -1 -1 4",
    ]
    (tmp_path / "ann.tsv").write_text("\n".join(rows).replace(" ", "\t"))
    found = read_logs([tmp_path / "ann.tsv"], None, SCREEN_PX).select("time_s", "x_px", "y_px")
    assert_allclose(found, [[0, 1056, 270], [0.5, 960, 540], [1, np.nan, np.nan]])
    with pytest.raises(GazelineError, match="--screen 1920x1080"):
        read_table(tmp_path / "ann.tsv")


def test_real_exports(shared):
    openface = read_table(shared / "formats/openface2.csv")
    assert openface.select("pitch_deg", "yaw_deg").row(0) == pytest.approx((-20, -4), abs=0.1)
    mean_deg = (openface["left_yaw_deg"] + openface["right_yaw_deg"]) / 2
    assert_allclose(openface["yaw_deg"], mean_deg, atol=0.5)
    tobii = read_logs([shared / "formats/tobii-sdk.tsv"], None, SCREEN_PX)
    assert (len(tobii), tobii["x_px"].null_count(), tobii["person"][0]) == (400, 9, "tobii-sdk")
    assert_allclose(tobii["time_s"], tobii["RelTimestamp"].cast(float) / 1000, atol=1e-5)
