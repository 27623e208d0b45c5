"""This module shares tasks among processes, which end when the one that started them does.

Threads would not do, since the geometry of each frame holds Python's lock.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor

import cv2
import joblib

from gazeline.errors import TransientError
from gazeline.machine import core_count, limit_cores

_IDLE_S = 5  # after which a process ends, and gives its memory back
_WATCH_INTERVAL_S = 0.2


def in_processes[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], workers: int
) -> Iterator[Result]:
    """Yield the result of each task as it is done. A single worker is this process itself."""
    if not tasks:
        return
    workers = min(workers, len(tasks))
    # Unlike multiprocessing, joblib does not run the caller's script again in each process.
    parallel = joblib.Parallel(
        workers,
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,
        idle_worker_timeout=_IDLE_S,
        initializer=_start_worker,
        initargs=(os.getpid(), max(core_count() // workers, 1)),
    )
    try:
        yield from parallel(joblib.delayed(work)(task) for task in tasks)
    except BrokenExecutor:
        raise TransientError(
            "A worker was killed, perhaps for lack of memory. Try fewer, with --workers."
        ) from None


def _start_worker(parent_id: int, cores: int) -> None:
    limit_cores(cores)
    cv2.setNumThreads(cores)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends this.
    threading.Thread(target=_exit_with_parent, args=(parent_id,), daemon=True).start()


def _exit_with_parent(parent_id: int) -> None:
    """End this process once its parent is gone, since a parent that is killed cannot."""
    while os.getppid() == parent_id:
        time.sleep(_WATCH_INTERVAL_S)
    os._exit(1)
