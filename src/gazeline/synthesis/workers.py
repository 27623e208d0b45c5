"""Share rendering among processes, with results that do not depend on their number."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from threading import Thread

import cv2
from threadpoolctl import threadpool_limits

from gazeline.errors import TransientError

_TASKS_PER_PROCESS = 2  # that are under way or unread at one time, which bounds the memory


def map_in_order[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], processes: int
) -> Iterator[Result]:
    """Yield each task's result, from this many processes of one thread each.

    With one process or one task, the work stays in this process. Otherwise each worker imports the
    main script, which must therefore have an `if __name__ == "__main__"` guard.
    """
    processes = min(processes, len(tasks))
    if processes <= 1:
        for task in tasks:
            yield _on_one_thread(function, task)
        return

    # A fork would copy locks that other threads hold, so each worker starts afresh.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_worker)
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(_on_one_thread, function, task))
            if len(pending) == _TASKS_PER_PROCESS * processes:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool:
        raise TransientError(
            "A rendering process died. If memory ran out, give the run fewer cores, with taskset."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _on_one_thread[Task, Result](function: Callable[[Task], Result], task: Task) -> Result:
    """Keep BLAS and OpenCV to one thread, since more could round a sum differently."""
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            return function(task)
    finally:
        cv2.setNumThreads(opencv_threads)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent ends its workers
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A pool's workers would otherwise wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
