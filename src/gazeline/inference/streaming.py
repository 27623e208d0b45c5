"""This module works ahead on a stream of items, or takes them in batches, and keeps their order.

Reading ahead loses nothing: an error is raised only after all the items before it are handed on.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2


def work_ahead[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], count: int, threads: int
) -> Generator[tuple[Item, Result]]:
    """Yield each item with its result, while other threads work on the next `count`.

    With one thread, the items are worked on one after another.
    """
    with _without_opencv_threads(), ThreadPoolExecutor(threads) as executor:
        started = ((item, executor.submit(work, item)) for item in items)
        for item, future in _delayed(started, count):
            yield item, future.result()


def in_batches[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield lists of `size` items. The last may be shorter."""
    batch: list[Item] = []
    try:
        for item in items:
            batch.append(item)
            if len(batch) == size:
                yield batch
                batch = []
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def _delayed[Item](items: Iterable[Item], count: int) -> Iterator[Item]:
    """Yield each item once `count` more are taken."""
    waiting: deque[Item] = deque()
    try:
        for item in items:
            waiting.append(item)
            if len(waiting) > count:
                yield waiting.popleft()
    except Exception:
        yield from waiting
        raise
    yield from waiting


@contextmanager
def _without_opencv_threads() -> Iterator[None]:
    """Turn off OpenCV's own threads, which spin after each small task on cores that ours need."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
