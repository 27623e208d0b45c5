"""Run a workspace's flow."""

import os
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError, ReportedError
from gazeline.storage import layout
from gazeline.storage.files import read_json
from gazeline.storage.params import set_params
from gazeline.workspace.checks import check_run
from gazeline.workspace.source import link_package

_FLOW = "flows/run.py"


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
    set_params(folder / layout.PARAMS, changes, check=partial(check_run, folder))
    link_package(folder)
    if not (folder / layout.MLFLOW_DATABASE).exists():
        (folder / layout.PUBLISHED).unlink(missing_ok=True)  # so that a lost history is begun again
    # Stages call `python3`, which must be this one whether or not its environment is active.
    search_path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    with subprocess.Popen(
        [sys.executable, _FLOW], cwd=folder, env=os.environ | {"PATH": search_path}
    ) as flow:
        try:
            flow.wait()
        except KeyboardInterrupt:
            flow.wait()  # it was interrupted too, and is stopping its server
            raise
    if flow.returncode:
        raise ReportedError(f"{_FLOW} failed. The cause is on standard error.")
    metrics: dict[str, Any] = read_json(folder / layout.METRICS)
    return metrics
