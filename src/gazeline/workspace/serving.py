"""Prefect's side of a schedule. Import this before Prefect itself."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError, exit_on_error
from gazeline.files import digest
from gazeline.orchestration import prefect_server as engine
from gazeline.orchestration.lock import supervised, workspace_lock
from gazeline.progress import say
from gazeline.storage.params import load_params
from gazeline.workspace.run import prepare
from gazeline.workspace.schedule import Plan, wait_for_quiet
from gazeline.workspace.tasks import announcing_failure
from gazeline.workspace.upgrade import upgrade_workspace

# isort: split
from prefect import Flow, flow
from prefect.schedules import Cron, Interval

__all__ = ["flow", "serve_flow", "unattended"]

_MIN_INTERVAL_S = 5


@contextmanager
def unattended(settle_s: float) -> Iterator[None]:
    """What `gazeline run` does round a flow, but waiting where that would refuse."""
    with announcing_failure():
        upgrade_workspace(wait=True)  # the package may have changed since the schedule began
        wait_for_quiet(load_params(), settle_s)
        with workspace_lock(Path(), wait=True) as lock, supervised(lock) as environment:
            os.environ.update(environment)
            try:
                prepare(Path(), {})
                yield
            except GazelineError as error:
                say(f"The scheduled run failed: {error}")
                raise


def serve_flow(retrain: Flow[Any, None]) -> None:
    """By the `Plan` that is this script's argument."""
    plan = Plan(**json.loads(sys.argv[1]))
    with exit_on_error():
        try:
            if plan.cron is not None:
                schedule = Cron(plan.cron, timezone=plan.timezone)
            elif (plan.interval_s or 0) >= _MIN_INTERVAL_S:
                schedule = Interval(timedelta(seconds=plan.interval_s or 0), timezone=plan.timezone)
            else:
                raise GazelineError(f"The interval must be {_MIN_INTERVAL_S}s or more.")
        except ValueError:
            raise GazelineError(f'{plan.cron!r} is no cron line, such as "0 2 * * *".') from None
        with engine.scheduling_server(plan.port) as address:
            os.environ["PREFECT_API_URL"] = address
            say(f"Serving (Ctrl-C stops it). Runs are shown at {address.removesuffix('/api')}")
            retrain.serve(
                # Two workspaces of one name may share a server.
                name=f"{Path.cwd().name}-{digest(str(Path.cwd()))[:6]}".translate(_UNFIT),
                schedules=[schedule],
                parameters={"settle_s": plan.settle_s},
                limit=1,
                print_starting_message=False,
            )


_UNFIT = str.maketrans(dict.fromkeys("/%&><", "-"))  # in a deployment's name
