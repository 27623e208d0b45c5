"""Where a workspace keeps its MLflow history."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from gazeline.storage.config import layout

# Without this in its address, MLflow's UI opens its view for language models.
TRAINING_VIEW = "workflowType=machine_learning"

_ARTIFACT_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def database(workspace: Path) -> Path:
    return (workspace / layout.MLFLOW_DATABASE).resolve()


def sqlite_uri(path: Path) -> str:
    """SQLAlchemy reads a ? or a %20 in the path as it would in any URL, so they are escaped."""
    return f"sqlite:///{quote(str(path))}"


def artifact_uri(workspace: Path) -> str:
    return database(workspace).with_name("artifacts").as_uri()


def follow_move(workspace: Path) -> None:
    """Point the history at this workspace's artifacts, if it was moved or copied.

    MLflow stores their absolute path and has no call to change it, so it would go on writing there.
    """
    with closing(sqlite3.connect(database(workspace))) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE artifact_location LIKE ?"
        places = connection.execute(query, ("file:%/mlruns/artifacts",)).fetchall()
        for old in {place for (place,) in places} - {artifact_uri(workspace)}:
            for table, column in _ARTIFACT_COLUMNS.items():
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column}, :old) = 1",
                    {"old": old, "new": artifact_uri(workspace)},
                )
