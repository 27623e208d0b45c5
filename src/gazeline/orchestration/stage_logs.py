"""What each stage says, for its Prefect task, and how long it works, for the MLflow run."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from gazeline.storage import layout


class _Tee:
    def __init__(self, stage: str) -> None:
        self._terminal, self._path = sys.stderr, layout.stage_log(stage)

    def write(self, text: str) -> int:
        with suppress(OSError):  # a full disk must not silence the message that says so
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8", errors="replace") as copy:
                copy.write(text)
        return self._terminal.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._terminal, name)


def keep_stage_log() -> None:
    if stage := os.environ.get("DVC_STAGE"):
        sys.stderr = _Tee(stage)


@contextmanager
def timing_stage() -> Iterator[None]:
    """Note when this process began and when the block ended, whether or not it ended well."""
    try:
        yield
    finally:
        stage = os.environ.get("DVC_STAGE")
        if stage not in (None, "publish"):  # publish counts its own time, and clears the list
            with suppress(OSError):
                layout.STAGE_TIMES.parent.mkdir(parents=True, exist_ok=True)
                with layout.STAGE_TIMES.open("a", encoding="utf-8") as file:
                    print(psutil.Process().create_time(), time.time(), stage, file=file)


def unpublished_work_s(stage: str | None = None) -> float:
    """Return for how long `stage`, or any stage, has worked since the last run was published.

    Time in which stages ran side by side counts once, and pauses between them do not count.
    """
    spans = []
    if stage is None:
        spans.append((psutil.Process().create_time(), time.time()))
    if layout.STAGE_TIMES.exists():
        text = layout.STAGE_TIMES.read_text(encoding="utf-8")
        for start, end, name in re.findall(r"^(\d+\.\d+) (\d+\.\d+) (.+)$", text, re.MULTILINE):
            if stage in (None, name):
                spans.append((float(start), float(end)))
    total_s = counted_until_s = 0.0
    for start_s, end_s in sorted(spans):
        total_s += max(end_s - max(start_s, counted_until_s), 0)
        counted_until_s = max(counted_until_s, end_s)
    return total_s
