"""Machines other than the usual one: Windows, macOS, and those that lack the params' GPU."""

import json
import platform
import shutil
import subprocess
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement
from support import ROOT, TINY, command, gaze_log

from gazeline.errors import GazelineError
from gazeline.models import compute
from gazeline.pipeline import train
from gazeline.storage.params import load_params, set_params
from gazeline.training import jobs
from gazeline.workspace import checks
from gazeline.workspace.create import init_workspace
from gazeline.workspace.run import run_workspace
from gazeline.workspace.schedule import serve_schedule

AS_ON_WINDOWS = """
import platform, sys
sys.modules["fcntl"] = None
import gazeline.inference.predict, gazeline.workspace.run
from gazeline.cli.app import main
platform.system = lambda: "Windows"
main()"""

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


def test_windows_is_sent_to_wsl_before_anything_is_written(tiny, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    for call in (
        lambda: init_workspace("ws"),
        run_workspace,
        lambda: serve_schedule(interval="1d"),
    ):
        with pytest.raises(GazelineError, match="WSL"):
            call()
    assert [path.name for path in Path().iterdir()] == ["params.yaml"]


def test_without_fcntl_run_has_no_traceback_and_refine_works(tiny):
    refused = command(".", "python", "-c", AS_ON_WINDOWS, "run", check=False)
    assert refused.stderr.startswith("error: Workspaces do not run on Windows")
    gaze_log().write_csv("log.csv")
    command(".", "python", "-c", AS_ON_WINDOWS, "refine", "log.csv", "-o", "refined.csv")
    assert "refined_yaw_deg" in Path("refined.csv").read_text()


@pytest.mark.parametrize(("system", "loopback"), [("Linux", "lo"), ("Darwin", "lo0")])
def test_a_trainings_processes_meet_on_the_systems_loopback(params, monkeypatch, system, loopback):
    environments = []

    def record(arguments, env, check):
        environments.append(env)
        return subprocess.CompletedProcess(arguments, 0)

    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(subprocess, "run", record)
    monkeypatch.delenv("GLOO_SOCKET_IFNAME", raising=False)
    train.run(replace(params, compute=replace(params.compute, devices=2)), "0")
    assert [each["GLOO_SOCKET_IFNAME"] for each in environments] == [loopback]


def test_the_opencv_that_cannot_run_the_face_detector_is_not_allowed():
    lines = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (opencv,) = (Requirement(line) for line in lines if line.startswith("opencv"))
    assert list(opencv.specifier.filter(["5.0.0.93", "5.1.0.95"])) == ["5.1.0.95"]


@without_gpu
@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_prediction_falls_back_to_the_cpu_and_training_never_does(prepared, precision):
    settings = replace(prepared.compute, device="cuda", precision=precision)
    assert compute.set_up(settings) == torch.device("cpu")
    with pytest.raises(GazelineError, match="has to be trained"):
        jobs.train("pretrain", replace(prepared, compute=settings))


@without_gpu
def test_a_first_run_is_refused_at_once_unless_a_cluster_has_the_gpus(tmp_path, monkeypatch):
    init_workspace(tmp_path)
    with pytest.raises(GazelineError, match="copy the weights back"):
        run_workspace(tmp_path, {"compute.device": "cuda"})
    assert load_params(tmp_path / "params.yaml").compute.device == "cpu"

    monkeypatch.setattr(checks, "find_spec", lambda name: name)  # Ray is an extra
    params = set_params(tmp_path / "params.yaml", {"compute.device": "cuda"})
    checks.check_run(tmp_path, replace(params, parallel="auto"))
    with pytest.raises(GazelineError, match="finds no GPU"):
        checks.check_run(tmp_path, replace(params, parallel="ray"))


@without_gpu
@pytest.mark.slow
def test_the_recipe_for_a_bare_node_ends_with_the_nodes_weights(tmp_path):
    home, node = tmp_path / "ws", tmp_path / "node"
    init_workspace(home)
    set_params(home / "params.yaml", TINY | {"compute.device": "cuda"})
    command(home, "dvc", "repro", "split", "synthesize", "backbone")
    params = json.loads(command(home, "gazeline", "params").stdout)
    params["compute"]["device"] = "cpu"  # the node's CPU stands in for its GPU
    shutil.copytree(home / "work", node / "work", ignore=shutil.ignore_patterns("shards"))
    shutil.copytree(home / "src/gazeline", node / "gazeline")
    (node / "params.json").write_text(json.dumps(params))
    command(node, "python", "-m", "gazeline.training", "params.json", "pretrain", 0, 1, "final")
    for name in ("pretrain", "train", "final"):
        shutil.copytree(node / "work" / name, home / "work" / name)

    too_soon = command(home, "gazeline", "run", check=False)
    assert "record them: dvc commit --force pretrain train train_final" in too_soon.stderr
    command(home, "dvc", "commit", "--force", "pretrain", "train", "train_final")
    command(home, "gazeline", "run")
    weights = (node / "work/final/model.safetensors").read_bytes()
    assert (home / "outputs/model/model.safetensors").read_bytes() == weights

    stale = command(home, "gazeline", "run", "--set", "train.epochs=4", check=False)
    assert "has to be trained" in stale.stderr
    command(home, "gazeline", "run", "--set", f"train.epochs={TINY['train.epochs']}")
    assert (home / "outputs/model/model.safetensors").read_bytes() == weights
