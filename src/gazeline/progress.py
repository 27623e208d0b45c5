"""Print progress and notices on standard error, so that standard output holds results alone."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from operator import length_hint

# This variable tells a stage that others share its terminal.
SIDE_BY_SIDE = "GAZELINE_SIDE_BY_SIDE"

# A task reports about ten times, within these bounds on the time between two reports.
_REPORTS = 10
_MIN_INTERVAL_S = 5.0
_MAX_INTERVAL_S = 60.0


def say(message: str) -> None:
    """Print a notice. Under torchrun, only the first process does.

    An indented one belongs under the name of its stage, which it repeats if others run too.
    """
    if os.environ.get("RANK", "0") != "0":
        return
    if message.startswith("  ") and {SIDE_BY_SIDE, "DVC_STAGE"} <= os.environ.keys():
        message = f"  [{os.environ['DVC_STAGE']}]{message}"
    print(f"{message}\n", end="", file=sys.stderr, flush=True)  # one write, so lines never mix


def track[T](items: Iterable[T], label: str, count: int = 0) -> Iterator[T]:
    """Yield `items`, and now and then print the share that is done and the time that is left.

    `count` is the number of items, for an iterable that has no length.
    """
    count = length_hint(items, count)
    started_s = reported_s = time.monotonic()
    for done, item in enumerate(items):
        if 0 < done < count:
            now_s = time.monotonic()
            total_s = (now_s - started_s) * count / done
            interval_s = min(max(total_s / _REPORTS, _MIN_INTERVAL_S), _MAX_INTERVAL_S)
            if now_s - reported_s > interval_s:
                reported_s = now_s
                left = timedelta(seconds=round(started_s + total_s - now_s))
                say(f"  {label}: {done / count:.0%}, {left} left")
        yield item
