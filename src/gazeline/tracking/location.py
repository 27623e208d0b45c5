"""Where a workspace keeps its MLflow history."""

from pathlib import Path

from gazeline.storage import layout


def database(workspace: Path) -> Path:
    return (workspace / layout.MLRUNS / "mlflow.db").resolve()


def tracking_uri(workspace: Path) -> str:
    return f"sqlite:///{database(workspace)}"


def artifact_uri(workspace: Path) -> str:
    return database(workspace).with_name("artifacts").as_uri()
