import polars as pl
import pytest
from support import gaze_log
from typer.testing import CliRunner

from gazeline.cli.app import app
from gazeline.errors import GazelineError
from gazeline.evaluation.table import compare_tables, evaluate_table
from gazeline.storage.tables.formats import write_table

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


def test_a_table_without_gaze_is_refused(score):
    with pytest.raises(GazelineError, match="needs the columns"):
        score("person,yaw_deg\na,1")


def test_a_table_without_truth_has_no_error_and_cannot_be_compared(score, tmp_path):
    result = score("person,pitch_deg,yaw_deg\na,1,2")
    assert (result["error_deg"], result["per_person"], result["unscored_rows"]) == (None, [], 1)
    with pytest.raises(GazelineError, match="needs the columns"):
        compare_tables(tmp_path / "log.csv", tmp_path / "log.csv")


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


@pytest.fixture
def two_nights(tmp_path):
    """The second has a new person, who errs by 30°, and has lost a sample."""
    paths = tmp_path / "first.parquet", tmp_path / "second.csv"
    table = gaze_log(3, 5).with_columns(yaw_deg="true_yaw_deg")
    first = table.remove(person="p2").with_columns(pitch_deg=pl.col("true_pitch_deg") + 3)
    error_deg = pl.when(person="p2").then(30).otherwise(1)
    second = table[1:].with_columns(pitch_deg=pl.col("true_pitch_deg") + error_deg).reverse()
    write_table(first, paths[0])
    write_table(second, paths[1])
    return paths, second


def test_shared_samples_are_paired_on_request_and_counted(two_nights):
    paths, _ = two_nights
    with pytest.raises(GazelineError, match=r"have 20 and 29, and share 19\. .* --shared"):
        compare_tables(*paths)
    result = compare_tables(*paths, shared=True)
    assert (result["people"], result["samples"]) == (2, 19)
    assert result["error_deg"]["initial"]["difference"] == pytest.approx(-2)
    arguments = ["evaluate", *map(str, paths), "--shared"]
    shown = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "19 of the first table's 20 samples, from 2 of its 2 people" in shown
    assert "19 of the second table's 29 samples, from 2 of its 3 people" in shown


def test_shared_samples_must_exist_be_told_apart_and_have_one_truth(two_nights):
    paths, second = two_nights
    relabelled = pl.col("true_pitch_deg") + 12 * (pl.col("person") == "p1")
    for table, message in (
        (second.filter(person="p2"), "share no sample"),
        (second.drop("image", "time_s"), "cannot tell their rows apart"),
        (second.with_columns(relabelled), "differs in 10 of the 19 .* 'p1'"),
    ):
        write_table(table, paths[1])
        with pytest.raises(GazelineError, match=message):
            compare_tables(*paths, shared=True)
