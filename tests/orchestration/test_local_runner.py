import os
import signal
from dataclasses import replace

import pytest
from running import started, until, wait_until_idle, working_in
from support import ROOT, command

from gazeline.machine import memory_bytes
from gazeline.orchestration.demands import Room

FLOW = """
import sys
from gazeline.errors import exit_on_error
from gazeline.machine import limit_cores
from gazeline.orchestration.prefect_flows import reproduce_all, run_as_flow
from gazeline.storage.params import load_params
from pathlib import Path

limit_cores(2)
with exit_on_error():
    run_as_flow(lambda: reproduce_all(load_params(Path(sys.argv[1])), [0.1, 9000]))
"""
PIPELINE = """
stages:
  endless: {cmd: python3 endless.py}
  failing: {cmd: python3 failing.py, outs: [never.txt]}
  later: {cmd: cat never.txt, deps: [never.txt]}
"""
ENDLESS = """
import pathlib, time
try:
    pathlib.Path("working").touch()
    time.sleep(9000)
except KeyboardInterrupt:
    time.sleep(2)  # which a second Ctrl-C would cut short
    print("cleaned up")
    raise SystemExit(130)
"""
FAILING = """
import pathlib, time
while not pathlib.Path("working").exists():
    time.sleep(0.05)
print("giving up")
raise SystemExit({status})
"""
FOLDS = ["train@0", "train@1", "train@2"]


@pytest.mark.parametrize(
    ("compute", "memory_gb", "running", "ready", "admitted"),
    [
        ({}, 64, ["pretrain", "ship@a"], FOLDS, FOLDS[:2]),
        ({}, 8, [], FOLDS, FOLDS[:2]),
        ({"threads": 2}, 64, [], FOLDS, FOLDS[:2]),
        ({"threads": 16}, 1, [], FOLDS, FOLDS[:1]),  # one stage runs even if nothing fits
        ({"devices": 4}, 64, ["train_pt@0"], [*FOLDS, "train_pt@1"], []),
        ({"device": "cuda"}, 64, [], [*FOLDS, "train_pt@0"], ["train@0", "train_pt@0"]),
        ({}, 64, [], ["synthesize", "backbone"], ["synthesize"]),
        ({}, 64, ["split"], ["synthesize", "backbone"], []),
    ],
)
def test_stages_share_four_cores_the_memory_and_a_gpu(
    params, compute, memory_gb, running, ready, admitted
):
    room = Room(4, memory_gb * 1e9, replace(params.compute, **compute))
    assert room.admit(ready, running) == admitted


@pytest.fixture
def folder(tmp_path, params):
    if not Room(2, memory_bytes(), params.compute).admit(["failing"], ["endless"]):
        pytest.skip("needs the memory for two stages")
    folder = tmp_path / "ws"
    folder.mkdir()
    command(folder, "dvc", "init", "--no-scm")
    for name, text in {"flow.py": FLOW, "dvc.yaml": PIPELINE, "endless.py": ENDLESS}.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.slow
def test_a_failure_interrupts_the_other_stages_and_starts_no_more(folder):
    (folder / "failing.py").write_text(FAILING.format(status=2))
    with started(folder, "flow.py", ROOT / "params.yaml", program="python") as (run, said):
        assert run.wait(400) == 2
    assert sorted(said().splitlines()) == ["cleaned up", "endless", "failing", "giving up"]
    wait_until_idle(folder)


@pytest.mark.slow
def test_ctrl_c_reaches_a_stage_once_and_ends_the_wait_for_a_retry(folder):
    (folder / "failing.py").write_text(FAILING.format(status=75))
    with started(folder, "flow.py", ROOT / "params.yaml", program="python") as (run, said):
        until(lambda: said().count("giving up") == 2 and "failing.py" not in scripts_in(folder))
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(400) == 2
    assert (said().count("cleaned up"), said().count("giving up")) == (1, 2)
    assert "Traceback" not in said()
    wait_until_idle(folder)


def scripts_in(folder):
    return {word for process in working_in(folder) for word in process.info["cmdline"] or []}
