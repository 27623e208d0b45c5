"""The MLflow UI, for this machine only."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from gazeline.errors import GazelineError
from gazeline.machine import require_free_port
from gazeline.progress import say
from gazeline.tracking.location import (
    TRAINING_VIEW,
    artifact_uri,
    database,
    follow_move,
    sqlite_uri,
)

_HOST = "127.0.0.1"
_RUNS_PAGE = f"#/experiments/1/runs?{TRAINING_VIEW}"  # ours is the first experiment


def serve_ui(workspace: Path = Path(), port: int = 5000) -> NoReturn:
    """Replace this process with MLflow's server for the workspace."""
    if not database(workspace).is_file():
        raise GazelineError(f"{database(workspace)} is missing. Run `gazeline run` in a workspace.")
    require_free_port(port)
    follow_move(workspace)
    say(f"Starting the MLflow UI (Ctrl-C stops it) at http://{_HOST}:{port}/{_RUNS_PAGE}")
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host", _HOST, "--port", str(port)),
        *("--backend-store-uri", sqlite_uri(database(workspace))),
        *("--default-artifact-root", artifact_uri(workspace), "--no-serve-artifacts"),
        *("--workers", "1", "--uvicorn-opts", "--log-level warning"),
    ]
    # Background jobs serve MLflow's language-model features, at the cost of several processes.
    os.execve(sys.executable, command, os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
