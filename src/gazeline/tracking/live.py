"""Training curves in MLflow while the training runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from gazeline.tracking.history import TRAINING_KEY, History

Curve = Sequence[Mapping[str, float]]


@contextmanager
def live_curve(label: str) -> Iterator[Callable[[str, Curve], None]]:
    """Yield a reporter. Its run has no parent yet: publishing gives it one."""
    history = History()
    run_id = None

    def report(key: str, curve: Curve) -> None:
        nonlocal run_id
        if run_id is None:
            found = history.find(TRAINING_KEY, key)
            run = found[0] if found else history.create(label, TRAINING_KEY, key)
            run_id = run.info.run_id
            history.client.update_run(run_id, "RUNNING")
        history.log_curve(run_id, curve)

    status = "FAILED"
    try:
        yield report
        status = "FINISHED"
    finally:
        if run_id is not None:
            history.client.set_terminated(run_id, status)
