import csv
import re

import polars as pl
import pytest

from gazeline.errors import GazelineError
from gazeline.storage.tables.delimited import read_csv_cells
from gazeline.storage.tables.formats import write_table
from gazeline.storage.tables.logs import read_table

CLEAN = "person,eye,pitch_deg,x_px\n007,left,-1.5,1200.25\nZoë,right,2.125,\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "log.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("25\n", "25, ,,\n"),
        CLEAN.replace("125,\n", "125"),
        CLEAN.replace("left", '  "left"'),
        CLEAN.replace("person", '"person"'),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("1200.25", '"1,200.25"'),
        CLEAN.replace("1200.25", '"1.200,25"'),
        CLEAN.replace("1200.25", '"1\N{NO-BREAK SPACE}200,25"'),
        CLEAN.replace("ë", "e\N{COMBINING DIAERESIS}"),
        "My study, 2026\n\n" + CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("person,eye,pitch_deg", "Person,EYE,Pitch Deg").replace("left", "L"),
        CLEAN.replace("-1.5", '"\u22121,5"').replace("125,", "125,N/A"),
    ],
)
def test_csv_as_people_save_it(read, text):
    assert read(text).rows() == [("007", "left", -1.5, 1200.25), ("Zoë", "right", 2.125, None)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.125", "two", "row 3, column pitch_deg: 'two' is not a plain number"),
        (
            "1200.25",
            '"1,200"',
            "row 2, column x_px: '1,200' may have a decimal mark or a thousands",
        ),
        ("1200.25", "1200,25", "row 2: more cells than the header has names"),
        ("2.125,", "2.125,,,,5", "row 3: more cells than the header has names"),
        ("Zoë,right", "\n\nZoë,both", "row 5, column eye"),
        ("007", ",,deg,px\n007", "row 2, column pitch_deg: 'deg' is not a plain number"),
        ("right", "both", "row 3, column eye: 'both' is neither left nor right"),
        ("Zoë", "", "row 3, column person: an empty cell"),
        ("Zoë", '"Zoë', "unexpected end of data"),
        ("Zoë", "Total", "row 3, column person: 'Total' looks like a summary row"),
        ("x_px", "Eye", "has the column eye twice"),
        (CLEAN, "1,2\n3,4\n", "no header with the column person"),
        (CLEAN, "", "no header with the column person"),
        (CLEAN, "person,eye\n", "no rows"),
    ],
)
def test_bad_csv_names_its_cause(read, old, new, message):
    with pytest.raises(GazelineError, match=re.escape(message)):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_the_cells_are_those_that_pythons_csv_module_reads(tmp_path, rng, delimiter):
    """Files with and without quotes, and with ragged rows, take different ways to polars."""
    path = tmp_path / "log.csv"
    for _ in range(25):
        choices = ["", " ", "x^2", " 007 ", "é", "#"]
        if rng.integers(2):
            choices += ['24" screen', f' "a{delimiter}b"', '"a\n""b"""']
        lines = []
        for width in rng.integers(6, size=8):
            row = [*rng.choice(choices, 3), " ", ""]
            lines.append(delimiter.join(row[:width]) + "\n")
        path.write_text("".join(["Title\n", delimiter.join("abc") + "\n", *lines]), "utf-8")

        wanted = []
        for number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True)):
            cells = [cell.strip() or None for cell in [*row, "", "", ""][:3]]
            if any(cells):
                wanted.append((*cells, number + 3))
        assert read_csv_cells(path, ["a"]).rows() == wanted


def test_a_dot_among_decimal_commas_is_not_guessed(read):
    assert read("person;x_px\na;850,5\nb;1,200")["x_px"].to_list() == [850.5, 1.2]
    with pytest.raises(GazelineError, match=r"row 3, column x_px: '1\.200' may have"):
        read("person;x_px\na;850,5\nb;1.200")
    with pytest.raises(GazelineError, match=r"row 3, column true_x_px: '1\.680' may have"):
        read("person;x_px;true_x_px\na;850,5;960\nb;1.700,5;1.680")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named(read, encoding):
    with pytest.raises(GazelineError, match="not UTF-8"):
        read(CLEAN, encoding)


def test_a_spreadsheet_will_not_run_a_name(tmp_path):
    write_table(pl.DataFrame({"person": ["=1+1"], "yaw_deg": [-2.0]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "'=1+1,-2.0"
