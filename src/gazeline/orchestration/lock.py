"""The lock that keeps a workspace to one run at a time.

It is a plain `flock`, because a run's process reaper must inherit the open file and so keep the
lock until the last of a killed run's processes is gone.
"""

import os
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.progress import say
from gazeline.storage.config import layout

with suppress(ImportError):  # Windows has none, and `require_unix` says so
    import fcntl

# This variable tells a stage that the run which started it holds the lock.
LOCK_IS_HELD = "GAZELINE_HOLDS_WORKSPACE"

_GRACE_S = 5.0  # the time that the reaper of a killed run is given to let go


def require_unix() -> None:
    """Refuse Windows, since workspaces need Unix's file locks, signals and symbolic links."""
    if platform.system() == "Windows":
        raise GazelineError(
            "Workspaces do not run on Windows itself. Install gazeline inside WSL (`wsl --install` "
            "sets that up), and make the workspace there. `gazeline predict` and `gazeline refine` "
            "need no workspace."
        )


@contextmanager
def workspace_lock(
    workspace: Path, *, wait: bool = False, lock: Path = layout.LOCK
) -> Iterator[int]:
    """Hold a workspace's lock, and yield its file descriptor.

    If another process holds it, this names that process and then either raises or, with `wait`,
    waits. The system frees the lock when its holders die, so none is ever stale.
    """
    require_unix()
    path = workspace / lock
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        if not _acquire_within(file.fileno(), _GRACE_S):
            holder = f"{workspace.resolve()} is held by {path.read_text()}"
            if not wait:
                raise GazelineError(f"{holder}. Wait for it, or stop it.")
            say(f"{holder}. Waiting.")
            fcntl.flock(file, fcntl.LOCK_EX)
        command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:2]])
        file.truncate(0)
        file.write(f"`{command}`, process {os.getpid()} on {platform.node()}, since {time.ctime()}")
        file.flush()
        yield file.fileno()


def _acquire_within(descriptor: int, timeout_s: float) -> bool:
    deadline_s = time.monotonic() + timeout_s
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if time.monotonic() > deadline_s:
                return False
            time.sleep(0.1)
