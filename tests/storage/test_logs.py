import numpy as np
import openpyxl
import polars as pl
import pytest
from numpy.testing import assert_allclose

from gazeline.errors import GazelineError
from gazeline.storage.tables.formats import write_table
from gazeline.storage.tables.logs import read_logs, read_table

SCREEN_PX = np.array([1920.0, 1080.0])


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_as_people_keep_it(tmp_path):
    rows = [["My study"], [], [None, " Person", "X px"], [None, 7, 1.234], [], [None, "008", "2,5"]]
    book = workbook(tmp_path / "log.xlsx", [["Read me"]], rows[:4])
    book.worksheets[-1]["B4"].number_format = "000"
    book.save(tmp_path / "log.xlsx")
    assert read_table(tmp_path / "log.xlsx").select("person", "x_px").rows() == [("007", 1.234)]

    workbook(tmp_path / "log.xlsx", [*rows[:5], [None, "008", "#DIV/0!"]])
    with pytest.raises(GazelineError, match="row 6, column x_px: '#DIV/0!'"):
        read_table(tmp_path / "log.xlsx")
    workbook(tmp_path / "log.xlsx", rows, rows)
    with pytest.raises(GazelineError, match="several sheets: Sheet1, Sheet2"):
        read_table(tmp_path / "log.xlsx")
    (tmp_path / "log.xlsx").write_bytes((tmp_path / "log.xlsx").read_bytes()[:-50])
    with pytest.raises(GazelineError, match="not a whole xlsx"):
        read_table(tmp_path / "log.xlsx")


def test_a_workbook_keeps_text_as_text(tmp_path):
    table = pl.DataFrame({"person": ["=1+1", "007"], "=x": [10**17 + 1, 2]})
    write_table(table, tmp_path / "out.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert [cell.value for cell in cells] == ["person", "=x", "=1+1", str(10**17 + 1), "007", 2]
    assert [cell.data_type for cell in cells] == ["s"] * 5 + ["n"]
    with pytest.raises(GazelineError, match="control characters"):
        write_table(pl.DataFrame({"person": ["\x1b"]}), tmp_path / "out.xlsx")


@pytest.mark.parametrize("source", ["logs [1]", "*/*.?sv"])
def test_each_file_is_a_person(tmp_path, monkeypatch, capsys, source):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "logs [1]"
    folder.mkdir()
    (folder / "007.csv").write_text("GazeX,y_px,Trial\n1,2,a\n")
    (folder / "Zoë.tsv").write_text("y_px\tgazex\n4\t3\n")
    for stray in ("._007.csv", "~$007.xlsx", "notes.txt"):
        (folder / stray).write_text("no table")
    table = read_logs([source], {"x_px": "gazex"})
    assert table.select("person", "x_px", "y_px", "Trial").rows() == [
        ("007", 1, 2, "a"),
        ("Zoë", 3, 4, None),
    ]
    assert "007.csv: person '007'" in capsys.readouterr().err

    (folder / "zoë.csv").write_text("x_px,y_px\n5,6\n")
    with pytest.raises(GazelineError, match=r"Zoë\.tsv and .*zoë\.csv are both person"):
        read_logs([source], {"x_px": "gazex"})


def test_a_person_may_span_files_only_in_named_sessions(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"person,session,x_px,y_px\n1,{name},2,3\n")
    assert read_logs([tmp_path])["person"].to_list() == ["1", "1"]
    (tmp_path / "c.csv").write_text("person,pitch_deg,yaw_deg\n2,2,3\n")
    with pytest.raises(GazelineError, match="do not have the same gaze columns"):
        read_logs([tmp_path])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": "GazeX"}, "x is no gaze column"),
        ({"x_px": "Gaze"}, "lacks the column Gaze"),
        ({"y_px": "GazeX"}, "has a column y_px of its own"),
    ],
)
def test_a_wrong_mapping_is_named(tmp_path, columns, message):
    (tmp_path / "log.csv").write_text("person,GazeX,y_px\na,1,2\n")
    with pytest.raises(GazelineError, match=message):
        read_logs([tmp_path / "log.csv"], columns)


def test_other_columns_keep_their_text_unless_the_file_has_decimal_commas(tmp_path):
    (tmp_path / "a.csv").write_text("person;x_px;Keys;Pupil\na;1.5;1,2;3.10\n")
    (tmp_path / "b.csv").write_text("person;x_px;Keys;Pupil\na;1,5;x,y;3,10\n")
    assert read_table(tmp_path / "a.csv").row(0) == ("a", 1.5, "1,2", "3.10")
    assert read_table(tmp_path / "b.csv").row(0) == ("a", 1.5, "x,y", "3.10")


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
