import polars as pl
import pytest
from support import gaze_log

from gazeline.errors import GazelineError
from gazeline.evaluation.table import compare_tables, evaluate_table
from gazeline.storage.tables import write_table

ANGLES = "person,image,eye,pitch_deg,yaw_deg,true_pitch_deg,true_yaw_deg\n"


@pytest.fixture
def score(tmp_path):
    def score(text):
        (tmp_path / "log.csv").write_text(text)
        return evaluate_table(tmp_path / "log.csv")

    return score


def test_people_weigh_equally_and_unscored_rows_are_counted(score):
    result = score(
        ANGLES + "a,1,left,0,1,0,0\na,2,left,0,3,0,0\nb,1,left,8,0,0,0\nb,2,left,,,0,0\n"
    )
    assert result["error_deg"] == pytest.approx({"initial": 5})
    assert (result["people"], result["samples"], result["unscored_rows"]) == (2, 3, 1)
    assert result["per_person"][0] == {"person": "a", "samples": 2, "initial": pytest.approx(2)}
    assert result["both_eyes_error_deg"] is None


@pytest.mark.parametrize(("lone", "wanted"), [(2, {"initial": pytest.approx(1)}), (3, None)])
def test_both_eyes_are_averaged_if_nine_tenths_are_paired(score, lone, wanted):
    pairs = "".join(f"a,{n},left,0,5,0,0\na,{n},right,0,-3,0,0\n" for n in range(9))
    others = "".join(f"a,x{n},left,0,9,0,0\n" for n in range(lone))
    assert score(ANGLES + pairs + others)["both_eyes_error_deg"] == wanted


def test_pixels_before_and_after(score):
    result = score(
        "person,x_px,y_px,refined_x_px,refined_y_px,true_x_px,true_y_px\na,13,14,10,12,10,10"
    )
    assert result["error_px"] == {"initial": 5, "refined": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [("person,yaw_deg\na,1", "needs the columns"), (ANGLES + "a,1,left,0,0,,", "no row with both")],
)
def test_a_table_without_truth_is_refused(score, text, message):
    with pytest.raises(GazelineError, match=message):
        score(text)


def test_the_published_baselines(shared):
    assert evaluate_table(shared / "predictions/mpiigaze-eye.csv")["error_deg"][
        "initial"
    ] == pytest.approx(5.73, abs=0.005)
    assert evaluate_table(shared / "predictions/webcam-fixations.csv")["error_px"][
        "initial"
    ] == pytest.approx(208, abs=0.5)


def test_two_tables_are_paired_in_any_order_or_refused(tmp_path):
    paths = tmp_path / "first.parquet", tmp_path / "second.csv"
    table = gaze_log(2, 5).with_columns(yaw_deg="true_yaw_deg")
    miss_deg = pl.when(pl.col("person") == "p0").then(2).otherwise(4)
    write_table(table.with_columns(pitch_deg=pl.col("true_pitch_deg") + miss_deg), paths[0])
    better = table.with_columns(pitch_deg=pl.col("true_pitch_deg") + 1).reverse()
    write_table(better, paths[1])
    result = compare_tables(*paths)["error_deg"]["initial"]
    assert result.pop("interval_95") == pytest.approx([-3, -1])
    assert result == pytest.approx({"first": 3, "second": 1, "difference": -2})
    for other in (better[1:], better.with_columns(pl.col("true_yaw_deg") + 1)):
        write_table(other, paths[1])
        with pytest.raises(GazelineError, match="same samples"):
            compare_tables(*paths)
