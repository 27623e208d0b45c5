import openpyxl
import polars as pl
import pytest

from gazeline.errors import GazelineError
from gazeline.storage.tables.formats import write_table
from gazeline.storage.tables.logs import read_table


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


def test_a_workbooks_text_and_row_numbers_survive_the_csv_parser(tmp_path):
    notes = ['24" screen', "a,b\nc", "'=1+1"]
    rows = [["person", "note", "x_px"], *(["a", note] for note in notes)]
    workbook(tmp_path / "log.xlsx", rows)
    assert read_table(tmp_path / "log.xlsx")["note"].to_list() == notes
    workbook(tmp_path / "log.xlsx", [*rows, ["a", None, None, "surplus"]])
    with pytest.raises(GazelineError, match="row 5: more cells"):
        read_table(tmp_path / "log.xlsx")
