"""Training curves in MLflow while the training runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gazeline.tracking.history import Curve

# MLflow takes two seconds to start, and nobody could watch a training that is shorter than this.
_LIVE_AFTER_S = 10.0


@contextmanager
def live_curve(
    label: str, after_s: float = _LIVE_AFTER_S
) -> Iterator[Callable[[str, Curve], None]]:
    """Yield a function that takes a training's key and its curve so far, and logs the curve.

    Nothing is logged in the first `after_s`. Publishing logs whatever is missing, and gives the
    run its parent.
    """
    started_s = time.time()
    run = None

    def report(key: str, curve: Curve) -> None:
        nonlocal run
        if run is None:
            if time.time() - started_s < after_s:
                return
            from gazeline.tracking.live_run import LiveRun  # noqa: PLC0415 (it imports MLflow)

            run = LiveRun(label, started_s)
        run.report(key, curve)

    status = "FAILED"
    try:
        yield report
        status = "FINISHED"
    finally:
        if run is not None:
            run.end(status)
