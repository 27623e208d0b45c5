"""The MLflow UI, for this machine only: what `gazeline ui` calls."""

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
_SERVER_SETTINGS = {
    # These serve MLflow's language-model features, at the cost of several processes.
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    # The UI probes for features that a local store lacks, and the server logs each as an error.
    # A real failure is shown in the browser.
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "PYTHONWARNINGS": "ignore",
}


def serve_ui(workspace: Path = Path(), port: int = 5000) -> NoReturn:
    """Replace this process with MLflow's server for the workspace."""
    if not database(workspace).is_file():
        raise GazelineError(f"{database(workspace)} is missing. Run `gazeline run` in a workspace.")
    require_free_port(port)
    follow_move(workspace)
    say(f"Starting the MLflow UI (Ctrl-C stops it) at http://{_HOST}:{port}/{_RUNS_PAGE}")
    uri = sqlite_uri(database(workspace))
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host", _HOST, "--port", str(port)),
        *("--backend-store-uri", uri, "--registry-store-uri", uri),
        *("--default-artifact-root", artifact_uri(workspace), "--no-serve-artifacts"),
        *("--workers", "1", "--uvicorn-opts", "--log-level warning"),
    ]
    os.execve(sys.executable, command, os.environ | _SERVER_SETTINGS)
