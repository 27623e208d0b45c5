"""Run a workspace's pipeline: what `gazeline run` calls."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError, ReportedError
from gazeline.files import read_json
from gazeline.orchestration.lock import workspace_lock
from gazeline.orchestration.reaper import reaped_environment
from gazeline.progress import say
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.outputs import rescue_user_files
from gazeline.storage.params import load_params, set_params
from gazeline.tracking.standing import refresh_decision
from gazeline.workspace.template import TEMPLATE, link_package, read_verbatim
from gazeline.workspace.upgrade import upgrade_workspace

_FLOW = "flows/run.py"


def run_workspace(
    folder: Path | str = ".", changes: Mapping[str, object] | None = None
) -> dict[str, Any]:
    """Run whatever is stale in a workspace, under Prefect, and record the run in MLflow.

    If nothing is stale, Prefect is not started.

    Args:
        folder: A workspace that `init_workspace` made, or a clone of one.
        changes: Values to write to `params.yaml` first, by their dotted keys. If any is refused,
            none is written.

    Returns:
        The contents of `reports/metrics.json`. Errors are in degrees, as means over people.

    Raises:
        GazelineError: A param or the data is refused, another run holds the workspace, or a stage
            fails. A failed stage has already printed its cause to standard error.

    Example:
        ::

            metrics = gazeline.run_workspace("ws", {"train.epochs": 20})
            print(metrics["error_deg"]["refined"])
    """
    folder = Path(folder)
    changes = changes or {}
    if "preset" in changes:
        raise GazelineError(
            "preset only names the values that a workspace began with. "
            "For another, make a workspace with `gazeline init --preset`."
        )
    upgrade_workspace(folder)
    with lock_if_workspace(folder) as lock:
        say("Checking what is out of date")
        params = prepare(folder, changes)
        if _needs_flow(folder, lock):
            run_script(folder, lock, [_FLOW])
        else:
            say("Every stage is up to date")
            refresh_decision(folder, params.tracking)
    metrics: dict[str, Any] = read_json(folder / layout.METRICS)
    return metrics


def _needs_flow(folder: Path, lock: int) -> bool:
    """Tell whether Prefect, which takes seconds to start, has anything to do or to record."""
    if os.environ.get("PREFECT_API_URL"):  # the user's own server hears of every run
        return True
    flow = folder / _FLOW
    if not flow.is_file() or read_verbatim(flow) != read_verbatim(TEMPLATE / _FLOW):
        return True  # an edited flow may have steps that DVC does not know of
    if not (folder / layout.DVC_LOCK).exists():
        return True
    # DVC gets a process of its own, since importing it replaces the caller's standard output. If
    # it fails there, the flow meets the same fault, and explains it, retries and tells the webhook.
    command = [sys.executable, "-P", "-m", "gazeline.orchestration.staleness"]
    with reaped_environment(lock) as environment:
        asked = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, check=False
        )
    return asked.returncode != 0


def lock_if_workspace(folder: Path) -> AbstractContextManager[int]:
    """Take a workspace's lock. Any other folder is refused before a lock file is left in it."""
    if not (folder / layout.PARAMS).is_file():
        load_params(folder / layout.PARAMS)  # which raises the error that says what to do
    return workspace_lock(folder)


def prepare(folder: Path, changes: Mapping[str, object]) -> Params:
    """Write `changes`, refuse what no run could do, and clear the way. The caller has the lock."""
    from gazeline.workspace.checks import check_run  # noqa: PLC0415 (slow to import)

    params = set_params(folder / layout.PARAMS, changes, check=partial(check_run, folder))
    link_package(folder)
    rescue_user_files(folder)
    if not params.tracking.uri and not (folder / layout.MLFLOW_DATABASE).exists():
        (folder / layout.PUBLISHED).unlink(missing_ok=True)  # so that a lost history is begun again
    return params


def run_script(
    folder: Path, lock: int, arguments: list[str], variables: Mapping[str, str] | None = None
) -> None:
    """Run Python in the workspace, with more environment `variables`. None of it outlives this."""
    with reaped_environment(lock) as environment:
        environment.update(variables or {})
        with subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment) as child:
            try:
                child.wait()
            except KeyboardInterrupt:
                child.wait()  # it was interrupted too, and is stopping its server
                raise
    if child.returncode < 0:
        raise GazelineError("The run was killed. Run it again, and it goes on where it was.")
    if child.returncode:
        raise ReportedError(f"{arguments[0]} failed. The cause is on standard error.")
