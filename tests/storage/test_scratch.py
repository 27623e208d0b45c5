import signal
import subprocess
import sys

from gazeline.storage.scratch import scratch_for_eyes

KILLED = """
import os, signal, sys
from gazeline.storage.scratch import scratch_for_eyes
with scratch_for_eyes(sys.argv[1]) as folder:
    (folder / "eye.png").touch()
    print(folder.name, flush=True)
    os.killpg(0, signal.SIGKILL)
"""


def test_the_folder_goes_at_the_end_and_nothing_else_does(tmp_path):
    (tmp_path / "mine").touch()
    with scratch_for_eyes(tmp_path) as folder:
        (folder / "eye.png").touch()
    assert list(tmp_path.iterdir()) == [tmp_path / "mine"]


def test_the_folder_goes_when_its_whole_process_group_is_killed(tmp_path):
    # The output ends only when the watcher has, since that shares it.
    done = subprocess.run(
        [sys.executable, "-c", KILLED, tmp_path],
        capture_output=True,
        text=True,
        start_new_session=True,
        check=False,
    )
    assert done.returncode == -signal.SIGKILL
    assert done.stdout.startswith("gazeline-eyes-")
    assert list(tmp_path.iterdir()) == []
