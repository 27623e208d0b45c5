"""The pipeline under Prefect: each DVC stage is a task, in a flow that is run or scheduled."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from datetime import timedelta
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError, TransientError
from gazeline.files import digest
from gazeline.machine import quick_imports
from gazeline.orchestration.lock import LOCK_IS_HELD
from gazeline.orchestration.reaper import search_path
from gazeline.progress import say
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params

with quick_imports():
    from gazeline.orchestration import dvc_stages, prefect_server

    # `prefect_server` has to make Prefect's settings before Prefect is imported.
    # isort: split
    from prefect import Flow, flow, get_run_logger, task
    from prefect.artifacts import create_markdown_artifact
    from prefect.cache_policies import NO_CACHE
    from prefect.client.schemas.objects import State
    from prefect.schedules import Cron, Interval, Schedule

    from gazeline.orchestration.local_runner import run_locally

__all__ = ["Flow", "flow", "reproduce_all", "run_as_flow", "serve_on_schedule", "show_result"]

_MAX_LOG_CHARACTERS = 100_000  # Prefect refuses a message of over 1 MB
_MIN_INTERVAL_S = 5
_NOT_IN_NAMES = str.maketrans(dict.fromkeys("/%&><", "-"))  # of Prefect's deployments


def _is_worth_a_retry(_task: object, _run: object, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)


@task(task_run_name="{stage}", cache_policy=NO_CACHE, retry_condition_fn=_is_worth_a_retry)
def reproduce(
    stage: str,
    workspace: str,
    environment: Mapping[str, str],
    reproduce_stage: Callable[[str], None] = dvc_stages.reproduce_stage,
    _after: object = (),
) -> None:
    """Bring one stage up to date, and keep what it said as the task's log.

    The task may run on another machine, so it is told its folder and its environment. `_after`
    holds the futures that Ray must wait for.
    """
    os.environ.update(environment)
    os.environ.update({LOCK_IS_HELD: "1", "PATH": search_path()})
    with chdir(workspace):
        log = layout.stage_log(stage)
        log.unlink(missing_ok=True)
        try:
            reproduce_stage(stage)
        except GazelineError as error:
            last_line = _tail(log).rpartition("\n")[2]
            error.add_note(last_line)  # so that Prefect and the webhook get the stage's own words
            raise
        finally:
            get_run_logger().info("%s", _tail(log) or "Nothing to do")


def reproduce_all(params: Params, retry_delays_s: Sequence[float]) -> None:
    """Within a flow, bring every stage up to date: one after another, or side by side."""
    retried = reproduce.with_options(
        retries=len(retry_delays_s), retry_delay_seconds=list(retry_delays_s)
    )
    dvc_stages.drop_stale_claims()
    with dvc_stages.open_repository() as repository:
        pipeline = dvc_stages.Pipeline(repository)
        if params.parallel == "none":
            for stage in pipeline.graph:
                retried(stage, str(Path.cwd()), {}, pipeline.reproduce)
        elif params.parallel == "local":
            run_locally(reproduce, pipeline, params.compute, retry_delays_s)
        else:
            from gazeline.orchestration.ray_runner import run_on_ray  # noqa: PLC0415 (an extra)

            run_on_ray(retried, pipeline.graph, params)


def show_result(markdown: str) -> None:
    """Within a flow, add the page that Prefect's UI shows as its result."""
    create_markdown_artifact(markdown, "gazeline-result")


def run_as_flow(steps: Callable[[], None]) -> None:
    """Run a function of tasks once, as the flow `gazeline`."""
    with prefect_server.connected():
        flow(name="gazeline")(steps)()


def serve_on_schedule(
    scheduled: Flow[Any, None],
    parameters: dict[str, object],
    *,
    cron: str | None,
    interval_s: float | None,
    timezone: str,
    port: int,
) -> None:
    """Run a flow by a cron line or at an interval, one run at a time, until this is stopped."""
    schedule = _schedule(cron, interval_s or 0, timezone)
    # The hash is there since two workspaces of one name may share a server.
    name = f"{Path.cwd().name}-{digest(str(Path.cwd()))[:6]}".translate(_NOT_IN_NAMES)
    with prefect_server.scheduling_server(port) as address:
        os.environ["PREFECT_API_URL"] = address
        say(f"Serving (Ctrl-C stops it). Runs are shown at {address.removesuffix('/api')}")
        scheduled.serve(
            name=name,
            schedules=[schedule],
            parameters=parameters,
            limit=1,
            print_starting_message=False,
        )


def _schedule(cron: str | None, interval_s: float, timezone: str) -> Schedule:
    if cron is not None:
        try:
            return Cron(cron, timezone=timezone)
        except ValueError:
            raise GazelineError(f'{cron!r} is not a cron line, such as "0 2 * * *".') from None
    if interval_s < _MIN_INTERVAL_S:
        raise GazelineError(f"The interval must be {_MIN_INTERVAL_S}s or more.")
    return Interval(timedelta(seconds=interval_s), timezone=timezone)


def _tail(log: Path) -> str:
    if not log.exists():
        return ""
    return log.read_text(encoding="utf-8")[-_MAX_LOG_CHARACTERS:].strip()
