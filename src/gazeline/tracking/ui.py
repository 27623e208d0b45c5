"""The MLflow UI, for this machine only: what `gazeline ui` calls."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from gazeline.errors import GazelineError, ReportedError
from gazeline.machine import children_ignore_ctrl_c, require_free_port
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


def serve_ui(workspace: Path = Path(), port: int = 5000) -> None:
    """Run MLflow's server for the workspace, until Ctrl-C or SIGTERM stops it."""
    if not database(workspace).is_file():
        raise GazelineError(f"{database(workspace)} is missing. Run `gazeline run` in a workspace.")
    require_free_port(port)
    follow_move(workspace)
    uri = sqlite_uri(database(workspace))
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host", _HOST, "--port", str(port)),
        *("--backend-store-uri", uri, "--registry-store-uri", uri),
        *("--default-artifact-root", artifact_uri(workspace), "--no-serve-artifacts"),
        *("--workers", "1", "--uvicorn-opts", "--log-level warning"),
    ]
    say(f"Starting the MLflow UI (Ctrl-C stops it) at http://{_HOST}:{port}/{_RUNS_PAGE}")
    _run_until_stopped(command)


def _run_until_stopped(command: list[str]) -> None:
    """Run a server, and stop it with SIGTERM when this process gets that or Ctrl-C.

    Left to itself, uvicorn would get Ctrl-C twice, from the terminal and from MLflow, which passes
    it on. It takes the second as an order to quit at once, and then prints a traceback.
    """
    with children_ignore_ctrl_c():
        server = subprocess.Popen(command, env=os.environ | _SERVER_SETTINGS)
        previous_handlers = {
            number: signal.signal(number, lambda *_: server.terminate())
            for number in (signal.SIGINT, signal.SIGTERM)
        }
    try:
        status = server.wait()
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
    if status not in (0, -signal.SIGTERM):  # the latter if it was stopped while it started
        raise ReportedError("MLflow's server failed. The cause is on standard error.")
