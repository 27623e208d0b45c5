import numpy as np
import pytest

from gazeline.errors import GazelineError
from gazeline.storage.tables.logs import read_logs, read_table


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


def test_one_file_is_one_person_unless_a_column_seems_to_name_several(tmp_path, capsys):
    path = tmp_path / "ann.txt"
    path.write_text("Subject ID\tx_px\ty_px\n7\t10\t20\n7\t30\t40\n")
    assert read_logs([path])["person"].to_list() == ["ann", "ann"]
    assert "ann.txt: person 'ann'" in capsys.readouterr().err
    assert read_logs([tmp_path])["x_px"].to_list() == [10, 30]

    path.write_text(path.read_text() + "8\t50\t60\n")
    with pytest.raises(GazelineError, match="Give --column 'person=Subject ID'"):
        read_logs([path])
    assert read_logs([path], {"person": "Subject ID"})["person"].to_list() == ["7", "7", "8"]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("t,head x,head y,Gaze X,Gaze Y", "--column 'x_px=Gaze X' --column 'y_px=Gaze Y'"),
        ("t,a,b,yaw,pitch", "--column pitch_deg=pitch --column yaw_deg=yaw"),
        ("t,a,b,left_gaze_x,left_gaze_y", "--column x_px=left_gaze_x --column y_px=left_gaze_y"),
    ],
)
def test_an_unknown_table_is_refused_with_its_columns_and_what_would_help(
    tmp_path, header, options
):
    (tmp_path / "log.csv").write_text(f"My study, 2026\n{header}\n1,2,3,4,5\n")
    with pytest.raises(GazelineError) as error:
        read_logs([tmp_path / "log.csv"])
    assert f"{options}. It has: {header.replace(',', ', ')}." in str(error.value)


def test_shares_of_the_screen_are_not_taken_for_pixels(tmp_path):
    (tmp_path / "log.csv").write_text("x_px,y_px\n0.2,0.4\n1.02,0.9\n-1,-1\n")
    with pytest.raises(GazelineError, match="seem to be shares of the screen"):
        read_logs([tmp_path / "log.csv"], None, np.array([1920.0, 1080.0]))
    assert read_logs([tmp_path / "log.csv"], None, np.ones(2))["x_px"][1] == 1.02
