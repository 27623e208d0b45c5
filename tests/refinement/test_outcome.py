"""What `refine` writes and says, also of a log that it has refined before."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import gaze_log, screen_log

from gazeline.refinement import transform_network
from gazeline.refinement.refine import refine

ROW = pl.int_range(pl.len())
NOTES = [
    "no prediction made by the assistant; glasses",
    "corrected: glasses",
    "far outside the field of view",
]


def untidy_log():
    table = gaze_log(5, 40).with_columns(pl.col("yaw_deg") + 60 * ROW.is_in([0, 5]), valid=ROW != 1)
    return table.with_columns(note=pl.Series(NOTES).extend_constant(None, len(table) - len(NOTES)))


def test_a_users_notes_stay_as_they_are_beside_our_reasons():
    result = refine(untidy_log(), method="paper").table
    assert result["note"][:3].to_list() == NOTES
    assert result["refine_note"][0].startswith("outside the field of view")
    assert result["note"][5] == result["refine_note"][5] == result["refine_note"][0]


@pytest.mark.parametrize("has_notes", [False, True])
def test_a_refined_log_is_refined_from_its_original_values_and_flags(tmp_path, has_notes):
    table = untidy_log() if has_notes else untidy_log().drop("note")
    first = refine(table, "cohort", method="paper")  # which also distrusts each row's other eye
    first.write(tmp_path / "first.csv")
    wanted, again = refine(table).table, refine(tmp_path / "first.csv").table
    assert first.table["valid"].sum() < wanted["valid"].sum()
    assert_frame_equal(again, wanted, check_dtypes=False)


def test_the_reasons_that_the_first_release_added_to_a_note_are_taken_off():
    table = gaze_log(5, 40).with_columns(
        refined_pitch_deg=0.0,
        refined_yaw_deg=0.0,
        valid=ROW != 0,
        note=pl.when(ROW == 0).then(pl.lit("sneezed; the other eye of this frame is not trusted")),
    )
    assert refine(table).table.select("valid", "note").row(0) == (True, "sneezed")


def test_no_refined_column_of_an_earlier_run_is_left():
    table = screen_log(4, 30).with_columns(
        refined_pitch_deg=1.0, refined_yaw_deg=1.0, refined_online_x_px=1.0, refined_by=pl.lit("me")
    )
    columns = refine(table).table.select("^refined_.*$").columns
    assert columns == ["refined_by", "refined_x_px", "refined_y_px"]


def test_an_option_that_has_no_effect_says_so():
    weights = transform_network._SHIPPED
    table = screen_log(3, 30).drop("^true_.*$")
    for method, count in (("default", 1), ("paper", 0)):
        remarks = refine(table, screen_px=(1600, 900), method=method, transform=weights).remarks
        assert sum("--transform had no effect" in remark for remark in remarks) == count
    assert "--screen had no effect" in refine(gaze_log(3, 30), screen_px=(1600, 900)).remarks[-1]
