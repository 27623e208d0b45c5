"""End all of a run's processes when the run ends, even if it ends by SIGKILL.

A run marks its processes with an environment variable, and starts this file as a reaper with a
pipe to it. However the run ends, the system closes that pipe, and the reaper then kills every
marked process.
"""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_PATIENCE_S = 30  # after which a process that will not die is left


@contextmanager
def reaped_environment(lock: int) -> Iterator[dict[str, str]]:
    """Yield an environment whose processes all end with this block, or with this process.

    The reaper shares the descriptor `lock`, so that no new run begins while old ones still write.
    """
    mark = f"GAZELINE_RUN_{uuid.uuid4().hex}"
    command = [sys.executable, "-P", __file__, mark]
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[lock], start_new_session=True):
        yield os.environ | {mark: "1", "PATH": search_path()}


def search_path() -> str:
    """Return a PATH on which `python3` is this Python, whether or not its environment is active."""
    folders = [str(Path(sys.executable).parent), *os.get_exec_path()]
    return os.pathsep.join(dict.fromkeys(folders))


def _marked(mark: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"])
    return [process for process in processes if mark in (process.info["environ"] or {})]


def _reap(mark: str) -> None:
    sys.stdin.read()
    deadline_s = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline_s:
        processes = _marked(mark)
        if not processes:
            return
        for process in processes:
            with suppress(psutil.Error):
                # A child may lack the mark, since some overwrite their environment to show a title.
                for each in (*process.children(recursive=True), process):
                    each.kill()
        time.sleep(0.05)


if __name__ == "__main__":
    _reap(sys.argv[1])
