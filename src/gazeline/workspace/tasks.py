"""Prefect's side of a run: each DVC stage is a task. Import this before Prefect itself."""

import os
import signal
from collections.abc import Callable
from pathlib import Path

from gazeline.errors import GazelineError, exit_on_error
from gazeline.progress import say
from gazeline.workspace import stages

# Prefect reads its settings on import. With no server named, it starts one on 127.0.0.1.
for name, value in {
    "PREFECT_HOME": str(Path(".prefect").resolve()),
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    "PREFECT_CLIENT_MAX_RETRIES": "2",  # by default, it calls a stopped server for minutes
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # stages explain their own failures
}.items():
    os.environ.setdefault(name, value)
# Prefect would ask a proxy for its own server.
_DIRECT_HOSTS = os.getenv("no_proxy") or os.getenv("NO_PROXY") or "localhost"
os.environ["no_proxy"] = f"{_DIRECT_HOSTS},127.0.0.1"

from prefect import flow, get_client, get_run_logger, task  # noqa: E402
from prefect.cache_policies import NO_CACHE  # noqa: E402


@task(task_run_name="{stage}", cache_policy=NO_CACHE)
def reproduce(stage: str) -> None:
    say(stage)
    if stages.reproduce(stage):
        get_run_logger().info("Reproduced %s", stage)
    else:
        get_run_logger().info("%s is up to date", stage)
        say("  up to date")


def run_flow(steps: Callable[[], None]) -> None:
    """Run a function of tasks as the flow `gazeline`."""
    with exit_on_error():
        _connect()
        flow(name="gazeline")(steps)()


def _connect() -> None:
    # A temporary server inherits this mask, and so outlives Ctrl-C to hear how the flow ended.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        client = get_client(sync_client=True)
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    with client:
        if client.api_healthcheck() is not None:
            raise GazelineError(
                f"No Prefect server at {client.api_url}. Start it, or unset PREFECT_API_URL."
            )
