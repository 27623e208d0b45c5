import pytest
from support import command


def test_help_loads_no_heavy_package(tmp_path):
    script = "import sys, gazeline.cli.app; print(*sys.modules)"
    loaded = set(command(tmp_path, "python", "-c", script).stdout.split())
    assert not loaded & {"dvc", "mlflow", "numpy", "polars", "prefect", "torch"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "params.yaml is missing"),
        ("ui", "mlflow.db is missing"),
        ("evaluate gone.csv", "gone.csv is not a file"),
        ("predict . --model gone --dataset table -o out.xls", "must end in one of .parquet"),
        ("predict . --model gone --dataset table -o out.csv", "gone is no model"),
    ],
)
def test_a_mendable_fault_is_one_line(tmp_path, arguments, message):
    done = command(tmp_path, "gazeline", *arguments.split(), check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_names_are_shown_as_text_and_two_tables_are_compared(tmp_path):
    rows = "person,x_px,y_px,true_x_px,true_y_px\n[red]:smile:,3,4,0,0\n\x1b[2J,0,1,0,0\n"
    (tmp_path / "log.csv").write_text(rows)
    shown = command(tmp_path, "gazeline", "evaluate", "log.csv").stdout
    assert "[red]:smile:" in shown
    assert "3.00 px" in shown
    assert "\x1b" not in shown
    compared = command(tmp_path, "gazeline", "evaluate", "log.csv", "log.csv").stdout
    assert "0.00 px to 0.00 px" in compared


def test_usage_reports_are_off_even_outside_ci(tmp_path, monkeypatch):
    for name in (
        "CI",
        "PYTEST_CURRENT_TEST",
        "DO_NOT_TRACK",
        "DVC_NO_ANALYTICS",
        "MLFLOW_DISABLE_TELEMETRY",
        "PREFECT_SERVER_ANALYTICS_ENABLED",
    ):
        monkeypatch.delenv(name, raising=False)
    script = """
import gazeline.tracking, gazeline.workspace.tasks
from dvc.analytics import is_enabled
from mlflow.telemetry.utils import is_telemetry_disabled
from prefect.settings import get_current_settings
print(is_enabled(), not is_telemetry_disabled(), get_current_settings().server.analytics_enabled)"""
    assert command(tmp_path, "python", "-c", script).stdout.split() == ["False"] * 3
