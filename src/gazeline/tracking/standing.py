"""Where the last run's model stands now, since a person may have changed the registry."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from gazeline.errors import TransientError
from gazeline.files import read_json, write_json
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Tracking
from gazeline.tracking.decision import CHAMPION
from gazeline.tracking.location import database, follow_move

_CHAMPION_QUERY = "SELECT version FROM registered_model_aliases WHERE name = ? AND alias = ?"
_VERSIONS_QUERY = (
    "SELECT version FROM model_versions WHERE name = ? AND current_stage IS NOT 'Deleted_Internal'"
)


def last_decision(workspace: Path) -> dict[str, Any] | None:
    """Return the gate's decision on the workspace's last run, if a run has been published."""
    path = workspace / layout.DECISION
    return read_json(path) if path.exists() else None


def refresh_decision(workspace: Path, settings: Tracking) -> dict[str, Any] | None:
    """Write the model's present standing into the last decision, and return that decision."""
    decision = last_decision(workspace)
    if decision is None:
        return None
    present: dict[str, Any] = {"champion": None, "is_registered": None}
    with suppress(TransientError, sqlite3.OperationalError):
        ask = _ask_server if settings.uri else _read_database
        present = ask(workspace, settings, decision["version"])
    write_json(workspace / layout.DECISION, decision | present)
    return decision | present


def _ask_server(workspace: Path, settings: Tracking, number: int) -> dict[str, Any]:
    from gazeline.tracking.history import MlflowStore, reaching_mlflow  # noqa: PLC0415
    from gazeline.tracking.registry import standing  # noqa: PLC0415

    with reaching_mlflow():
        return standing(MlflowStore(workspace, settings), number)


def _read_database(workspace: Path, settings: Tracking, number: int) -> dict[str, Any]:
    """Answer as `registry.standing` does. Starting MLflow would double a run with nothing to do."""
    follow_move(workspace)
    with closing(sqlite3.connect(database(workspace))) as connection:
        champion = connection.execute(_CHAMPION_QUERY, (settings.name, CHAMPION)).fetchone()
        versions = connection.execute(_VERSIONS_QUERY, (settings.name,)).fetchall()
    return {"champion": champion[0] if champion else None, "is_registered": (number,) in versions}
