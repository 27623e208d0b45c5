import os
import signal
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
from support import command

from gazeline.errors import GazelineError
from gazeline.orchestration import lock
from gazeline.workspace import schedule
from gazeline.workspace.schedule import serve_schedule, wait_for_quiet

HOLDER = """
import subprocess, time
from pathlib import Path
from gazeline.orchestration.lock import workspace_lock
from gazeline.orchestration.reaper import reaped_environment
with workspace_lock(Path()) as lock, reaped_environment(lock) as environment:
    daemon = subprocess.Popen(["sleep", "600"], env=environment, start_new_session=True)
    print(daemon.pid, flush=True)
    time.sleep(600)
"""


def test_a_second_run_is_told_who_holds_the_workspace_until_sigkill_ends_it_all(
    tmp_path, monkeypatch
):
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER], cwd=tmp_path, stdout=subprocess.PIPE
    ) as first:
        daemon = psutil.Process(int(first.stdout.readline()))
        with monkeypatch.context() as patch:
            patch.setattr(lock, "_GRACE_S", 0)
            with (
                pytest.raises(GazelineError, match=f"process {first.pid} on"),
                lock.workspace_lock(tmp_path),
            ):
                pass
        os.kill(first.pid, signal.SIGKILL)
    with lock.workspace_lock(tmp_path, wait=True):
        assert not daemon.is_running() or daemon.status() == psutil.STATUS_ZOMBIE


def test_a_scheduled_run_waits_until_a_growing_file_is_whole(params, tmp_path, monkeypatch):
    settings = replace(params.normalize, dataset="table", path=str(tmp_path))
    parts = [b"a", b"b", b"c"]

    def sleep(_seconds):
        if parts:
            with (tmp_path / "new.png").open("ab") as file:
                file.write(parts.pop(0))

    sleep(0)
    monkeypatch.setattr(schedule.time, "sleep", sleep)
    wait_for_quiet(replace(params, normalize=settings), settle_s=600)
    assert (tmp_path / "new.png").read_bytes() == b"abc"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give either --cron"),
        ({"interval": "soon"}, "is not a duration"),
        ({"cron": "0 2 * * *", "timezone": "Mars/Olympus"}, "No time zone"),
    ],
)
def test_a_bad_schedule_is_named(options, message):
    with pytest.raises(GazelineError, match=message):
        serve_schedule(**options)


@pytest.mark.parametrize(("unfinished", "kept"), [(False, True), (True, False)])
def test_prefect_s_history_goes_only_if_its_first_start_never_ended(tmp_path, unfinished, kept):
    (tmp_path / ".prefect").mkdir()
    for name in ["prefect.db"] + ["unfinished"] * unfinished:
        (tmp_path / ".prefect" / name).touch()
    script = "from gazeline.orchestration import prefect_server as s\nwith s._first_start(): pass"
    command(tmp_path, "python", "-c", script)
    assert (tmp_path / ".prefect/prefect.db").exists() == kept
    assert not (tmp_path / ".prefect/unfinished").exists()
