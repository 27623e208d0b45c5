import polars as pl
import pytest
from support import gaze_log

from gazeline.evaluation import parts
from gazeline.evaluation.table import evaluate_table


def test_a_part_has_whole_people_in_the_order_of_their_names(monkeypatch):
    monkeypatch.setattr(parts, "_PART_ROWS", 3)
    table = pl.DataFrame({"person": list("dbcabcac")}).with_row_index()
    found = parts.map_parts(lambda part: part["index"].to_list(), table)
    assert found == [[3, 6, 1, 4], [2, 5, 7], [0]]


@pytest.mark.parametrize("one_eyed", [["p4"], ["p3", "p4"]])
def test_a_table_is_judged_the_same_in_parts(monkeypatch, tmp_path, one_eyed):
    person, frame = pl.col("person"), pl.col("image").cast(int)
    table = gaze_log(people=8, frames=20).sort("time_s", maintain_order=True)
    table = table.remove(person.is_in(one_eyed), eye="left").with_columns(
        pl.when(person != "p0").then(pl.col("pitch_deg", "yaw_deg")),
        true_pitch_deg=pl.when(person != "p1").then(frame // 5 + 1.0),
        true_yaw_deg=pl.when(person != "p1").then(frame // 5 - 7.0),
    )
    whole = evaluate_table(table, report=tmp_path / "whole.html")
    assert whole["quality"]["median"]["sd_deg"] > 0
    assert (whole["both_eyes_error_deg"] is None) == (len(one_eyed) == 2)

    monkeypatch.setattr(parts, "_PART_ROWS", 10)
    assert evaluate_table(table, report=tmp_path / "parts.html") == whole
    assert (tmp_path / "parts.html").read_bytes() == (tmp_path / "whole.html").read_bytes()
