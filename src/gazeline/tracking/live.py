"""Training curves in MLflow while the training runs. Training never waits for MLflow."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from gazeline.errors import PassingError
from gazeline.progress import say
from gazeline.tracking.history import TRAINING_KEY, History, reaching_mlflow

Curve = Sequence[Mapping[str, float]]


@contextmanager
def live_curve(label: str) -> Iterator[Callable[[str, Curve], None]]:
    """Yield a reporter. Its run has no parent yet: publishing gives it one."""
    opened: list[tuple[History, str]] = []
    given_up = False

    def report(key: str, curve: Curve) -> None:
        nonlocal given_up
        if given_up:
            return
        try:
            with reaching_mlflow():
                history, run_id = opened[0] if opened else _open(label, key)
                opened[:] = [(history, run_id)]
                history.log_curve(run_id, curve)
        except PassingError:
            given_up = True
            say("  MLflow cannot be reached, so it gets this curve when the run is published")

    status = "FAILED"
    try:
        yield report
        status = "FINISHED"
    finally:
        for history, run_id in opened:
            with suppress(PassingError), reaching_mlflow():
                history.client.set_terminated(run_id, status)


def _open(label: str, key: str) -> tuple[History, str]:
    history = History()
    found = history.find(TRAINING_KEY, key)
    run = found[0] if found else history.create(label, TRAINING_KEY, key)
    history.client.update_run(run.info.run_id, "RUNNING")
    return history, run.info.run_id
