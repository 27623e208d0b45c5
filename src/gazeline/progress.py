"""Progress and notices, on standard error so that standard output holds results alone."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")

_INTERVAL_S, _MAX_INTERVAL_S = 5.0, 60.0


def say(message: str) -> None:
    if os.environ.get("RANK", "0") == "0":  # under torchrun, one process speaks for all
        print(message, file=sys.stderr, flush=True)


def track(items: Sequence[T], label: str) -> Iterator[T]:
    """Yield `items`, and say now and then how far the work is and how long is left."""
    started_s = said_s = time.monotonic()
    for done, item in enumerate(items):
        now_s = time.monotonic()
        whole_s = (now_s - started_s) * len(items) / max(done, 1)
        if done and now_s - said_s > min(max(_INTERVAL_S, whole_s / 10), _MAX_INTERVAL_S):
            said_s = now_s
            left = timedelta(seconds=round(started_s + whole_s - now_s))
            say(f"  {label}: {done / len(items):.0%}, {left} left")
        yield item
