"""The MLflow run of a training that is under way. Training never waits for MLflow."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from gazeline.errors import TransientError
from gazeline.progress import say
from gazeline.tracking.history import TRAINING_KEY, Curve, MlflowStore, reaching_mlflow


class LiveRun:
    """A training's run, which is opened at its first report."""

    def __init__(self, label: str, started_s: float) -> None:
        self._label, self._started_ms = label, round(1000 * started_s)
        self._history: MlflowStore | None = None
        self._run_id = ""
        self._is_reachable = True

    def report(self, key: str, curve: Curve) -> None:
        if not self._is_reachable:
            return
        try:
            with _deferred_ctrl_c(), reaching_mlflow():
                history = self._history or self._open(key)
                history.log_curve(self._run_id, curve)
        except TransientError:
            self._is_reachable = False
            say("  MLflow cannot be reached, so it gets this curve when the run is published")

    def end(self, status: str) -> None:
        if self._history is not None:
            with _deferred_ctrl_c(), suppress(TransientError), reaching_mlflow():
                self._history.client.set_terminated(self._run_id, status)

    def _open(self, key: str) -> MlflowStore:
        """Take up the run of an interrupted training, or else begin one."""
        history = MlflowStore.of_stage()
        unpublished = [
            run
            for run in history.find(TRAINING_KEY, key)
            if MLFLOW_PARENT_RUN_ID not in run.data.tags
        ]
        if unpublished:
            run = unpublished[0]
        else:
            run = history.create(self._label, TRAINING_KEY, key, self._started_ms)
        history.client.update_run(run.info.run_id, "RUNNING")
        self._history, self._run_id = history, run.info.run_id
        return history


@contextmanager
def _deferred_ctrl_c() -> Iterator[None]:
    """Let the block finish before Ctrl-C takes effect, unless it is pressed twice.

    Inside a transaction, it can make SQLAlchemy print a traceback and leave the database locked.
    """
    is_pending = False

    def defer(*_: object) -> None:
        nonlocal is_pending
        is_pending = True
        signal.signal(signal.SIGINT, previous_handler)

    previous_handler = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        if is_pending:
            signal.raise_signal(signal.SIGINT)
