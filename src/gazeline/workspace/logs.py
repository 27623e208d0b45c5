"""A copy of what each stage says, for its Prefect task."""

import os
import sys
from contextlib import suppress
from typing import Any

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
