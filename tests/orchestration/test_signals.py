"""DVC runs each stage through the user's shell, and shells differ in how they start a command."""

import os
import shutil
from pathlib import Path

import pytest
from dvc.repo import Repo
from running import started, until, wait_until_idle

from gazeline.errors import ReportedError, TransientError
from gazeline.orchestration.dvc_stages import (
    Pipeline,
    is_up_to_date,
    open_repository,
    reproduce_stage,
)
from gazeline.orchestration.reaper import search_path

ENDLESS_STAGE = """
import time
from gazeline.orchestration.stage_process import locked_stage
with locked_stage():
    print("working", flush=True)
    time.sleep(600)
"""

KILLED_THE_FIRST_TIME = """
import pathlib, signal
pathlib.Path("out.txt").write_text("as before")
if not pathlib.Path("tried").exists():
    pathlib.Path("tried").touch()
    signal.raise_signal(signal.SIGKILL)
"""


@pytest.fixture(params=["bash", "dash"])
def script(request, tmp_path, monkeypatch):
    """The script of the only stage in the current folder's pipeline."""
    shell = shutil.which(request.param) or pytest.skip(f"needs {request.param}")
    monkeypatch.setenv("SHELL", shell)
    monkeypatch.setenv("PATH", search_path())
    (tmp_path / "ws").mkdir()
    monkeypatch.chdir(tmp_path / "ws")
    Repo.init(no_scm=True).close()
    Path("dvc.yaml").write_text("stages:\n  only:\n    cmd: python3 stage.py\n")
    return Path("stage.py")


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("import signal; signal.raise_signal(signal.SIGKILL)", TransientError, "SIGKILL killed it"),
        ("raise SystemExit(130)", ReportedError, "failed to reproduce"),
        ("raise SystemExit(255)", ReportedError, "failed to reproduce"),
    ],
)
def test_a_killed_stage_is_worth_a_retry_and_an_interrupted_or_failed_one_is_not(
    script, code, error, message
):
    script.write_text(code)
    with pytest.raises(error, match=message):
        reproduce_stage("only")


def test_a_stage_that_was_killed_after_writing_its_output_is_run_again(script):
    with Path("dvc.yaml").open("a") as file:
        file.write("    deps: [stage.py]\n    outs: [out.txt]\n")
    script.write_text("open('out.txt', 'w').write('as before')")
    reproduce_stage("only")
    script.write_text(KILLED_THE_FIRST_TIME)
    with open_repository() as repository:
        pipeline = Pipeline(repository)
        with pytest.raises(TransientError):
            pipeline.reproduce("only")
        assert not is_up_to_date()
        pipeline.reproduce("only")
    assert is_up_to_date()


def test_a_stage_ends_when_plain_dvc_is_killed(script):
    script.write_text(ENDLESS_STAGE)
    folder = Path.cwd()
    with started(folder, "repro", program="dvc") as (dvc, said):
        until(lambda: "working" in said())
        dvc.kill()
        os.chdir("..")  # or this process would count as working there
        wait_until_idle(folder)
