"""Prefect's side of a run: each DVC stage is a task. Import this before Prefect itself."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError, TransientError, exit_on_error
from gazeline.files import read_json, write_json
from gazeline.orchestration import dvc_stages as stages
from gazeline.orchestration import prefect_server as engine
from gazeline.orchestration.lock import HELD, search_path
from gazeline.orchestration.webhook import notify, result_page
from gazeline.progress import say
from gazeline.storage import layout
from gazeline.storage.params import load_params
from gazeline.tracking.decision import decision_text

# isort: split
from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

_MAX_LOG_LETTERS = 100_000


def _may_pass(_task: object, _run: object, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)


@task(task_run_name="{stage}", cache_policy=NO_CACHE, retry_condition_fn=_may_pass)
def reproduce(
    stage: str, workspace: str, environment: Mapping[str, str], _after: object = ()
) -> None:
    """It may run on another machine, so it is told where, and with what environment."""
    os.environ.update(environment, **{HELD: "1"})
    os.environ["PATH"] = search_path()
    with chdir(workspace):
        say(stage)
        log = layout.stage_log(stage)
        log.unlink(missing_ok=True)
        try:
            if not stages.reproduce(stage):
                say("  up to date")
        except GazelineError as error:
            # So that Prefect and the webhook get the stage's own words.
            error.add_note(_tail(log).rpartition("\n")[2])
            raise
        finally:
            get_run_logger().info("%s", _tail(log) or "Nothing to do")


def run_stages(retry_delays_s: Sequence[float]) -> None:
    """Within a flow: bring every stage up to date, and announce the result."""
    settings, before = load_params(), _decision()
    retried = reproduce.with_options(
        retries=len(retry_delays_s), retry_delay_seconds=list(retry_delays_s)
    )
    with stages.recovering():
        if settings.parallel == "none":
            for stage in stages.stage_needs():
                retried(stage, str(Path.cwd()), {})
        else:
            from gazeline.orchestration.ray_runner import run_on_ray  # noqa: PLC0415 (it is an extra)

            run_on_ray(retried, stages.stage_needs(), settings)
    decision = _decision()
    if decision and decision == before:
        decision = _with_present_standing(decision)
    elif decision and decision["is_new"]:
        if decision["promoted"]:
            notify("promoted", decision_text(decision), decision)
        elif decision.get("needs_review"):
            notify("needs_review", decision_text(decision), decision)
    create_markdown_artifact(result_page(read_json(layout.METRICS), decision), "gazeline-result")


def _with_present_standing(decision: dict[str, Any]) -> dict[str, Any]:
    """Ask the registry again, since a person may have changed it after the run was published."""
    # MLflow takes seconds to import, and is not needed here if a stage has just asked it.
    from gazeline.tracking.history import MlflowStore, reaching_mlflow  # noqa: PLC0415
    from gazeline.tracking.registry import standing  # noqa: PLC0415

    try:
        with reaching_mlflow():
            present = standing(MlflowStore(), decision["version"])
    except TransientError:
        present = {"champion": None, "is_registered": None}
    write_json(layout.DECISION, decision | present)
    return decision | present


@contextmanager
def announcing_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        notify("failed", " ".join([str(error), *getattr(error, "__notes__", [])]).strip(), {})
        raise


def run_flow(steps: Callable[[], None]) -> None:
    """Run a function of tasks as the flow `gazeline`."""
    with exit_on_error(), announcing_failure(), engine.connected():
        flow(name="gazeline")(steps)()


def _decision() -> dict[str, Any] | None:
    return read_json(layout.DECISION) if layout.DECISION.exists() else None


def _tail(log: Path) -> str:
    return log.read_text(encoding="utf-8")[-_MAX_LOG_LETTERS:].strip() if log.exists() else ""
