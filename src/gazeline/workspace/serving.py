"""What `flows/retrain.py` calls to run on a schedule. Import this before Prefect itself.

A schedule that an older gazeline started imports these names, so they must stay.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError, exit_on_error
from gazeline.orchestration.lock import workspace_lock
from gazeline.orchestration.prefect_flows import Flow, flow, serve_on_schedule
from gazeline.orchestration.reaper import reaped_environment
from gazeline.orchestration.webhook import notifying_failure
from gazeline.progress import say
from gazeline.storage.params import load_params
from gazeline.workspace.run import prepare
from gazeline.workspace.schedule import wait_for_quiet
from gazeline.workspace.upgrade import upgrade_workspace

__all__ = ["flow", "serve_flow", "unattended"]


@contextmanager
def unattended(settle_s: float) -> Iterator[None]:
    """Do what `gazeline run` does round a flow, but wait where that would refuse."""
    with notifying_failure():
        upgrade_workspace(wait=True)  # the package may have changed since the schedule began
        wait_for_quiet(load_params(), settle_s)
        with workspace_lock(Path(), wait=True) as lock, reaped_environment(lock) as environment:
            os.environ.update(environment)
            try:
                prepare(Path(), {})
                yield
            except GazelineError as error:
                say(f"The scheduled run failed: {error}")
                raise


def serve_flow(retrain: Flow[Any, None]) -> None:
    """Serve a flow by the options that `serve_schedule` passed to this script as JSON."""
    options = json.loads(sys.argv[1])
    with exit_on_error():
        serve_on_schedule(retrain, {"settle_s": options.pop("settle_s")}, **options)
