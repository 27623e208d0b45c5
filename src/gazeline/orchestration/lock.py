"""One run at a time in a workspace, and no process left behind by it."""

import os
import platform
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.progress import say
from gazeline.storage import layout
from gazeline.storage.outputs import rescue_user_files

with suppress(ImportError):  # Windows has none, and `require_unix` says so
    import fcntl

HELD = "GAZELINE_HOLDS_WORKSPACE"  # in the environment of a run's own stages

_WARDEN = Path(__file__).with_name("reaper.py")
_GRACE_S = 5.0  # in which the warden of a killed run lets go


def require_unix() -> None:
    """Workspaces need Unix's file locks, signals and symbolic links."""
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
    """Yield the lock's file descriptor. The system frees it when its holders die."""
    require_unix()
    (workspace / lock).parent.mkdir(parents=True, exist_ok=True)
    with (workspace / lock).open("a+") as file:
        deadline_s = time.monotonic() + _GRACE_S
        while not _try_lock(file.fileno()):
            if time.monotonic() > deadline_s:
                holder = f"{workspace.resolve()} is held by {(workspace / lock).read_text()}"
                if not wait:
                    raise GazelineError(f"{holder}. Wait for it, or stop it.")
                say(f"{holder}. Waiting.")
                fcntl.flock(file, fcntl.LOCK_EX)
            time.sleep(0.1)
        file.truncate(0)
        command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:2]])
        file.write(
            f"`{command}`, process {os.getpid()} on {os.uname().nodename}, since {time.ctime()}"
        )
        file.flush()
        yield file.fileno()


@contextmanager
def supervised(lock: int) -> Iterator[dict[str, str]]:
    """Yield an environment whose processes all end with this block, or with this process."""
    mark = f"GAZELINE_RUN_{uuid.uuid4().hex}"
    command = [sys.executable, "-P", str(_WARDEN), mark]
    # It shares the lock, so that no new run begins while old processes still write.
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[lock], start_new_session=True):
        yield os.environ | {mark: "1", "PATH": search_path()}


def search_path() -> str:
    """Stages call `python3`, which must be this one whether or not its environment is active."""
    return os.pathsep.join(dict.fromkeys([str(Path(sys.executable).parent), *os.get_exec_path()]))


@contextmanager
def stage_custody() -> Iterator[None]:
    """For a stage that plain `dvc repro` started: it takes the lock itself, and dies with DVC."""
    if "DVC_STAGE" not in os.environ or HELD in os.environ:
        yield
        return
    threading.Thread(target=_exit_with, args=[os.getppid()], daemon=True).start()
    with workspace_lock(Path()) as lock, supervised(lock) as environment:
        os.environ.update(environment, **{HELD: "1"})
        rescue_user_files(Path())
        yield


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
