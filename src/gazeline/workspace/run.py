"""Run a workspace's flow."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError, ReportedError
from gazeline.files import read_json
from gazeline.orchestration.lock import supervised, workspace_lock
from gazeline.storage import layout
from gazeline.storage.outputs import rescue_user_files
from gazeline.storage.params import load_params, set_params
from gazeline.workspace.checks import check_run
from gazeline.workspace.source import link_package
from gazeline.workspace.upgrade import upgrade_workspace


def run_workspace(
    folder: Path | str = ".", changes: Mapping[str, object] | None = None
) -> dict[str, Any]:
    """Write `changes` to the params, run whatever is stale, and return the metrics."""
    folder = Path(folder)
    changes = changes or {}
    if "preset" in changes:
        raise GazelineError(
            "preset only names the values that a workspace began with. "
            "For another, make a workspace with `gazeline init --preset`."
        )
    upgrade_workspace(folder)
    with holding_workspace(folder) as lock:
        prepare(folder, changes)
        run_script(folder, lock, ["flows/run.py"])
    metrics: dict[str, Any] = read_json(folder / layout.METRICS)
    return metrics


def holding_workspace(folder: Path) -> AbstractContextManager[int]:
    if not (folder / layout.PARAMS).is_file():
        load_params(folder / layout.PARAMS)  # to say so, and leave no lock in another folder
    return workspace_lock(folder)


def prepare(folder: Path, changes: Mapping[str, object]) -> None:
    """Write `changes`, and refuse what no run could do. The caller holds the workspace."""
    params = set_params(folder / layout.PARAMS, changes, check=partial(check_run, folder))
    link_package(folder)
    rescue_user_files(folder)
    if not params.tracking.uri and not (folder / layout.MLFLOW_DATABASE).exists():
        (folder / layout.PUBLISHED).unlink(missing_ok=True)  # so that a lost history is begun again


def run_script(
    folder: Path, lock: int, arguments: list[str], more: Mapping[str, str] | None = None
) -> None:
    """Run Python in the workspace, with `more` in its environment. Nothing of it outlives this."""
    with (
        supervised(lock) as environment,
        subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment | dict(more or {})
        ) as child,
    ):
        try:
            child.wait()
        except KeyboardInterrupt:
            child.wait()  # it was interrupted too, and is stopping its server
            raise
    if child.returncode < 0:
        raise GazelineError("The run was killed. Run it again, and it goes on where it was.")
    if child.returncode:
        raise ReportedError(f"{arguments[0]} failed. The cause is on standard error.")
