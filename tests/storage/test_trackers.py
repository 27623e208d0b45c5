import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import gazeline
from gazeline.cli.app import app
from gazeline.errors import GazelineError
from gazeline.storage.tables.logs import read_logs, read_table

SCREEN_PX = np.array([1920.0, 1080.0])
LOST = [np.nan, np.nan]

# In each export, both eyes are found at (960, 270), then one at (480, 540), and then none. The
# samples are half a second apart. A bar stands for a tab.
ON_SCREEN = {
    "tobii-pro-sdk.csv": """\
system_time_stamp,left_gaze_point_on_display_area,left_gaze_point_validity,\
right_gaze_point_on_display_area,right_gaze_point_validity
7000000,"(0.4, 0.25)",1,"(0.6, 0.25)",1
7500000,"(nan, nan)",0,"(0.25, 0.5)",1
8000000,"(nan, nan)",0,"(0.9, 0.9)",0
""",
    "tobii-pro-sdk-split.tsv": """\
device_time_stamp|left_gaze_point_on_display_area_x|left_gaze_point_on_display_area_y|\
right_gaze_point_on_display_area_x|right_gaze_point_on_display_area_y|right_gaze_point_validity
7000000|0.4|0.25|0.6|0.25|True
7500000|0.25|0.5|0.9|0.9|False
8000000|nan|nan|nan|nan|False
""",
    "pro-lab.tsv": """\
Recording timestamp [\N{MICRO SIGN}s]|Gaze point X [DACS px]|Gaze point Y [DACS px]|\
Gaze point left X [DACS mm]|Validity left|Gaze point left X [DACS px]|Gaze point left Y [DACS px]|\
Gaze point right X [DACS px]|Gaze point right Y [DACS px]|Recording name
0|960|270|250,5|Valid|950|270|970|270|first
500000|480|540||Invalid|||480|540|first
1000000||||Invalid|||||first
""",
    "pro-lab-without-units.tsv": """\
Recording timestamp|Eyetracker timestamp|Gaze point X|Gaze point Y
0|0|960|270
500|500000|480|540
1000|1000000||
""",
    "gazepoint.csv": """\
CNT,TIME(2025/03/04 09:00:00.000),FPOGX,FPOGY,FPOGV,BPOGX,BPOGY,BPOGV,USER,
0,0,0.1,0.1,1,0.5,0.25,1,a,
1,0.5,0.1,0.1,0,0.25,0.5,1,a,
2,1,0.1,0.1,1,0.25,0.5,0,b,
""",
    "eyelink.txt": """\
TIMESTAMP|LEFT_GAZE_X|LEFT_GAZE_Y|RIGHT_GAZE_X|RIGHT_GAZE_Y|RIGHT_IN_BLINK|AVERAGE_GAZE_X
0|950,5|270|969,5|270|0|.
500|480|540|.|.|1|.
1000|.|.|700|1500|1|.
""",
    "smi.txt": "## Calibration Point 0:|Position(960;540)\n" * 60
    + """\
Time|Type|Trial|L POR X [px]|L POR Y [px]|R POR X [px]|R POR Y [px]|L Validity
0|SMP|1|950.00|270.00|970.00|270.00|1
500000|SMP|1|480.00|540.00|0.00|0.00|1
1000000|MSG|1|# Message: start, at last
""",
    "begaze.txt": """\
RecordingTime [ms]|Point of Regard Right X [px]|Point of Regard Right Y [px]
0|960|270
500|480|540
1000|-|-
""",
    "jspsych.csv": """\
trial_index,webgazer_data
0,"[{""x"":960,""y"":270,""t"":0},{""x"":480,""y"":540,""t"":500}]"
1,"[{""x"":null,""y"":null,""t"":1000}]"
""",
}


def write(folder, name, text):
    (folder / name).write_text(text.replace("|", "\t"), "utf-8")
    return folder / name


@pytest.mark.parametrize("name", ON_SCREEN)
def test_an_export_gives_pixels_and_seconds_alone_and_in_a_folder(tmp_path, name):
    path = write(tmp_path, name, ON_SCREEN[name])
    table = read_logs([path], None, SCREEN_PX)
    assert_allclose(table.select("x_px", "y_px"), [[960, 270], [480, 540], LOST])
    assert table["time_s"].to_list() == [0, 0.5, 1]
    assert table["person"].to_list() == [path.stem] * 3
    assert read_logs([tmp_path], None, SCREEN_PX).equals(table)


@pytest.mark.parametrize(("name", "lost"), [("gazepoint.csv", True), ("smi.txt", False)])
def test_the_command_refines_an_export_and_its_own_output(tmp_path, monkeypatch, name, lost):
    """SMI's last row is a message, which is no lost sample."""
    monkeypatch.chdir(tmp_path)
    source = write(tmp_path, name, ON_SCREEN[name]).name
    for output in ("once.csv", "twice.parquet"):
        arguments = ["refine", source, "-o", output, "--screen", "1920x1080"]
        shown = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
        assert ("Lost samples: 1." in shown) == lost
        source = output
    table = pl.read_parquet("twice.parquet")
    assert table["x_px"].to_list() == [960, 480, None]
    assert table["valid"].to_list() == [True, True, False]


@pytest.mark.parametrize(
    ("name", "x", "y", "wanted"),
    [
        ("gazepoint.csv", "FPOGX", "FPOGY", [[192, 108], LOST, [192, 108]]),
        ("smi.txt", "R POR X [px]", "R POR Y [px]", [[970, 270], LOST, LOST]),
        ("eyelink.txt", "LEFT_GAZE_X", "LEFT_GAZE_Y", [[950.5, 270], [480, 540], LOST]),
    ],
)
def test_chosen_columns_keep_their_exports_unit_and_validity(tmp_path, name, x, y, wanted):
    table = read_logs([write(tmp_path, name, ON_SCREEN[name])], {"x_px": x, "y_px": y}, SCREEN_PX)
    assert_allclose(table.select("x_px", "y_px"), wanted)
    assert "left_x_px" not in table.columns


def test_an_export_names_its_people_sessions_and_screens(tmp_path):
    text = """\
Participant name|Recording name|Recording resolution height [px]|Recording resolution width [px]|\
Gaze point X|Gaze point Y
007|one|768|1024|5|6
008|two|1080|1920|7|8
"""
    table = read_table(write(tmp_path, "lab.tsv", text))
    found = table.select("person", "session", "screen_width_px", "screen_height_px").rows()
    assert found == [("007", "one", 1024, 768), ("008", "two", 1920, 1080)]

    text = "RECORDING_SESSION_LABEL|CURRENT_FIX_X|CURRENT_FIX_Y\na|5,5|6\nb|.|.\n"
    table = read_table(write(tmp_path, "fixations.txt", text))
    assert table.select("person", "x_px").rows() == [("a", 5.5), ("b", None)]


def test_evaluate_counts_no_event_as_a_lost_sample(tmp_path):
    text = """\
Recording timestamp [ms]|Sensor|Event|Gaze point X|Gaze point Y
0||RecordingStart||
1|Eye Tracker||500|600
2|Mouse|||
3|Eye Tracker|||
5|Eye Tracker||510|600
"""
    assert gazeline.evaluate_table(write(tmp_path, "lab.tsv", text))["lost_samples"] == 1


def test_shares_are_of_each_rows_own_screen(tmp_path):
    text = "BPOGX,BPOGY,W,screen_height_px\n0.5,0.5,800,600\n0.5,0.5,,\n"
    table = read_logs([write(tmp_path, "a.csv", text)], {"screen_width_px": "W"}, SCREEN_PX)
    assert table.select("x_px", "y_px").rows() == [(400, 300), (960, 540)]


def test_jspsych_keeps_trials_without_gaze_and_takes_long_ones(tmp_path):
    samples = ",".join(f'{{""x"":{t},""y"":5,""t"":{t}}}' for t in range(9000))
    path = write(tmp_path, "a.csv", f'trial,webgazer_data\n0,\n1,[]\n2,"[{samples}]"\n')
    table = read_table(path)
    assert table["trial"].to_list() == ["0", "1", *["2"] * 9000]
    assert table["x_px"].to_list() == [None, None, *range(9000)]
    assert table["is_sample"].to_list() == [False, False, *[True] * 9000]
    path.write_text(f'trial,webgazer_data\n2,"[{samples[:500]}5"\n')
    with pytest.raises(GazelineError, match="not a whole JSON list"):
        read_table(path)


def test_openface_1_is_the_mean_of_its_eyes(tmp_path):
    text = """\
frame, timestamp, success, gaze_0_x, gaze_0_y, gaze_0_z, gaze_1_x, gaze_1_y, gaze_2_z
1, 0, 1, 0.6, 0, -0.8, 0, 0, -1
2, 0.04, 1, 0, -0.6, -0.8, 0, -0.6, -0.8
3, 0.08, 0, 0, 0, -1, 0, 0, -1
"""
    table = read_table(write(tmp_path, "ann.csv", text))
    assert_allclose(
        table.select("pitch_deg", "yaw_deg"), [[0, -18.43], [36.87, 0], LOST], atol=0.01
    )


def test_openface_of_a_picture_has_a_person_for_each_face(tmp_path):
    text = """\
face, confidence, gaze_0_x, gaze_0_y, gaze_0_z, gaze_1_x, gaze_1_y, gaze_1_z, gaze_angle_x, \
gaze_angle_y
0, 0.9, 0.1, 0, -1, 0.1, 0, -1, 0.1, 0
1, 0.2, 0, 0, 0, 0, 0, 0, 0, 0
"""
    table = read_table(write(tmp_path, "party.csv", text))
    assert table["person"].to_list() == ["party face 0", "party face 1"]
    assert_allclose(table.select("pitch_deg", "yaw_deg"), [[0, -5.73], LOST], atol=0.01)


def test_openface_3_has_our_signs_in_radians(tmp_path):
    text = """\
timestamp,video_path,face_id,gaze_yaw,gaze_pitch
2025-06-01 10:00:00,a.mp4,0.0,0.1,-0.2
2025-06-01 10:00:01,a.mp4,,,
"""
    table = read_table(write(tmp_path, "ann.csv", text))
    assert_allclose(table.select("pitch_deg", "yaw_deg"), [[-11.46, 5.73], LOST], atol=0.01)
    assert table["person"].to_list() == ["ann", "ann"]
    # Other programs use these names for degrees.
    with pytest.raises(GazelineError, match="--column pitch_deg=gaze_pitch"):
        read_table(write(tmp_path, "ann.csv", "gaze_yaw,gaze_pitch\n10,-20\n"))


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
