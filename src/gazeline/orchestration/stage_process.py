"""What a stage's process does round its work: it locks, keeps a log, and watches its inputs."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from gazeline.orchestration.lock import LOCK_IS_HELD, workspace_lock
from gazeline.orchestration.reaper import reaped_environment
from gazeline.storage.config import layout
from gazeline.storage.outputs import rescue_user_files

# This variable tells a stage that the run which started it watches its inputs.
INPUTS_ARE_WATCHED = "GAZELINE_WATCHES_INPUTS"

_TIME_LINE = re.compile(r"^(\d+\.\d+) (\d+\.\d+) (.+)$", re.MULTILINE)  # start, end and stage


def running_stage() -> str | None:
    """Return the name of the DVC stage that this process is, such as train@0."""
    return os.environ.get("DVC_STAGE")


def keep_stage_log(stage: str) -> None:
    """Copy standard error to a file, from which the stage's Prefect task takes its log."""
    sys.stderr = _CopiedStream(layout.stage_log(stage))


@contextmanager
def locked_stage() -> Iterator[None]:
    """Under plain `dvc repro`, do for one stage what `gazeline run` does for a whole run."""
    if LOCK_IS_HELD in os.environ:
        yield
        return
    threading.Thread(target=_exit_with, args=[_dvc_process()], daemon=True).start()
    with workspace_lock(Path()) as lock, reaped_environment(lock) as environment:
        os.environ.update(environment)
        os.environ[LOCK_IS_HELD] = "1"
        rescue_user_files(Path())
        yield


@contextmanager
def watched_stage(stage: str) -> Iterator[None]:
    """Fail if the stage's inputs change inside the block, unless its run sees to that."""
    if INPUTS_ARE_WATCHED in os.environ:
        yield
        return
    from gazeline.orchestration.dvc_stages import unchanged_inputs  # noqa: PLC0415 (DVC is slow)

    with unchanged_inputs(stage):
        yield


@contextmanager
def timed_stage(stage: str) -> Iterator[None]:
    """Note when this process began and when the block ended, whether or not it ended well."""
    try:
        yield
    finally:
        if stage != "publish":  # which counts its own time, and then clears the list
            _append(layout.STAGE_TIMES, f"{psutil.Process().create_time()} {time.time()} {stage}\n")


def unpublished_work_s(stage: str | None = None) -> float:
    """Return for how long `stage`, or any stage, has worked since the last run was published.

    Time in which stages ran side by side counts once, and pauses between them do not count.
    """
    spans = []
    if stage is None:
        spans.append((psutil.Process().create_time(), time.time()))
    if layout.STAGE_TIMES.exists():
        for start, end, name in _TIME_LINE.findall(layout.STAGE_TIMES.read_text(encoding="utf-8")):
            if stage in (None, name):
                spans.append((float(start), float(end)))
    total_s = counted_until_s = 0.0
    for start_s, end_s in sorted(spans):
        total_s += max(end_s - max(start_s, counted_until_s), 0)
        counted_until_s = max(counted_until_s, end_s)
    return total_s


class _CopiedStream:
    """Standard error, with all that is written to it appended to a file too."""

    def __init__(self, path: Path) -> None:
        self._terminal, self._path = sys.stderr, path

    def write(self, text: str) -> int:
        _append(self._path, text)
        return self._terminal.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._terminal, name)


def _append(path: Path, text: str) -> None:
    with suppress(OSError):  # a full disk must not silence the message that says so
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)


def _dvc_process() -> psutil.Process:
    """Return the process that ran this stage. Some shells, such as dash, stay between the two."""
    from dvc.stage.run import get_executable  # noqa: PLC0415 (DVC is slow to import)

    parent = psutil.Process(os.getppid())
    if parent.cmdline()[:1] == [get_executable()]:
        return psutil.Process(parent.ppid())
    return parent


def _exit_with(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
