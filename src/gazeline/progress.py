"""Progress and notices, on standard error so that standard output holds results alone."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from operator import length_hint
from typing import TypeVar

T = TypeVar("T")

_INTERVAL_S, _MAX_INTERVAL_S = 5.0, 60.0


def say(message: str) -> None:
    if os.environ.get("RANK", "0") == "0":  # under torchrun, one process speaks for all
        print(message, file=sys.stderr, flush=True)


def track(items: Iterable[T], label: str, count: int = 0) -> Iterator[T]:
    """Yield `items`, and say now and then how far the work is and how long is left."""
    count = length_hint(items, count)
    started_s = said_s = time.monotonic()
    for done, item in enumerate(items):
        now_s = time.monotonic()
        whole_s = (now_s - started_s) * count / max(done, 1)
        if 0 < done < count and now_s - said_s > min(
            max(_INTERVAL_S, whole_s / 10), _MAX_INTERVAL_S
        ):
            said_s = now_s
            left = timedelta(seconds=round(started_s + whole_s - now_s))
            say(f"  {label}: {done / count:.0%}, {left} left")
        yield item
