from pathlib import Path

import polars as pl
import pytest
from support import command, screen_log
from typer.testing import CliRunner

from gazeline.cli.app import app
from gazeline.errors import GazelineError

NAME = "<b>$\\oops{$[red]"


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = screen_log(4, 60).sample(fraction=1, shuffle=True, seed=0)
    table = table.with_columns(pl.col("person").replace({"p0": "007", "p1": NAME}))
    table = table.with_columns(Code=pl.lit("01"), Pupil=pl.lit("-3.50"), Said=pl.lit("=1+1"))
    table.write_csv("log.csv")
    return table


def gazeline(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_every_row_and_column_comes_back_with_a_summary_and_a_report(log):
    shown = gazeline("refine", "log.csv", "-o", "out.csv", "--report", "out.html")
    result = pl.read_csv("out.csv", infer_schema=False)
    assert result.columns == [*log.columns, "refined_x_px", "refined_y_px", "valid", "note"]
    assert result["person"].equals(log["person"])
    assert result["x_px"].cast(float).equals(log["x_px"])
    assert result.select("Code", "Pupil", "Said").row(0) == ("01", "-3.50", "'=1+1")
    assert all(words in shown for words in ("007", NAME, "corrected", "Gain", "Assumed:"))
    page = Path("out.html").read_text()
    assert "<b>" not in page
    assert page.count("<img") == 5
    assert "+ SC + VM + PT, online" in page

    gazeline("refine", "log.csv", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").select("Code", "Pupil").row(0) == ("01", -3.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("log.csv -o log.csv --force", "part of the input"),
        ("log.csv -o link.csv --force", "part of the input"),
        ("log.csv -o old.csv --force --reference old.csv", "part of the input"),
        ("log.csv -o old.csv", "--force"),
        ("log.csv -o out.csv --report out.csv", "must end in .html"),
        ("log.csv -o out.csv --screen 1920", "as in 1920x1080"),
        ("log.csv -o out.csv --fit-on cross", "COLUMN=VALUE"),
        ("gone*.csv -o out.csv", "is not a file"),
    ],
)
def test_a_refusal_changes_no_file(tmp_path, arguments, message):
    Path("old.csv").write_text("old")
    Path("link.csv").hardlink_to("log.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(GazelineError, match=message):
        gazeline("refine", *arguments.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_transform_trained_on_own_truth_is_used():
    gazeline("train-pt", "log.csv", "-o", "pt.safetensors", "--steps", "3")
    gazeline("refine", "log.csv", "-o", "a.csv", "--method", "paper")
    gazeline(
        "refine", "log.csv", "-o", "b.csv", "--method", "paper", "--transform", "pt.safetensors"
    )
    assert Path("a.csv").read_bytes() != Path("b.csv").read_bytes()


def test_refine_starts_none_of_the_pipelines_engines(tmp_path):
    script = """
import sys
from gazeline.cli.app import app
app(["refine", "log.csv", "-o", "out.xlsx"], standalone_mode=False)
print(*sys.modules)"""
    loaded = set(command(tmp_path, "python", "-c", script).stdout.split())
    assert "polars" in loaded
    assert not loaded & {"dvc", "mlflow", "prefect", "torch"}
