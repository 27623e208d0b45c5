"""A team's folder of recordings is trained on, gains a person, and loses them again."""

import os
import re
import shutil
import signal

import pytest
from running import run_folds, started, until, working_in
from support import ROOT, command

from gazeline.files import read_json
from gazeline.machine import reserve_port
from gazeline.orchestration.lock import workspace_lock
from gazeline.pipeline import backbone, evaluate, publish
from gazeline.storage.card import CARD, SHIPPED, weights_hash
from gazeline.storage.config import layout
from gazeline.storage.params import set_params
from gazeline.tracking.registry import list_models
from gazeline.training.jobs import train
from gazeline.upkeep.forget import forget_person
from gazeline.workspace.create import init_workspace

pytestmark = pytest.mark.slow

SMALL = {
    "compute.threads": 1,
    "normalize.setup.camera_at_mm": [265, 149],
    "split.folds": 2,
    "synthesize.count": 16,
    "model.views": 1,
    "pretrain.epochs": 1,
    "pretrain.batch_size": 16,
    "pretrain.learning_rate": 1e-5,  # so that the start survives, and beats the mean by far
    "train.learning_rate": 1e-5,
    "train.epochs": 1,
    "train.batch_size": 32,
    "train.synthetic_share": 0,
    "transform.min_history": 5,
    "train_pt.steps": 2,
    "train_pt.batch_size": 4,
}
SPOILT, NEWCOMER = "p0005", "p0015"


def recordings_cut(said):
    return re.findall(r"  (p\d+): \d+ frames", said)


def run_on_schedule(workspace, version):
    """Serve a schedule until one of its runs has decided on `version`, and return what it said."""
    ours = set(working_in(workspace))  # this process, and any helper that it has started
    options = ("--interval=15s", "--settle=1s", f"--port={reserve_port()}")
    with started(workspace, "schedule", *options) as (server, said):

        def is_decided():
            assert server.poll() is None, said()
            assert "The scheduled run failed" not in said(), said()
            return read_json(workspace / layout.DECISION)["version"] == version

        until(is_decided, seconds=1800)
        with workspace_lock(workspace, wait=True):  # so that no run is cut short
            os.killpg(server.pid, signal.SIGINT)
        server.wait()
        until(lambda: set(working_in(workspace)) <= ours)
        return said()


@pytest.mark.usefixtures("face_model")
def test_an_eleventh_recording_is_cut_alone_and_the_new_model_is_judged(
    shared, tmp_path, monkeypatch
):
    arriving, study, workspace = (tmp_path / name for name in ("arriving", "study", "ws"))
    script = ROOT / "benchmarks/simulated_recordings.py"
    command(tmp_path, "python", script, shared, arriving, "--people=11", "--step=4")
    shutil.copytree(arriving, study, ignore=shutil.ignore_patterns(f"{NEWCOMER}.*"))
    init_workspace(workspace, "recordings", study)
    monkeypatch.chdir(workspace)
    params = set_params(layout.PARAMS, SMALL)
    assert len(recordings_cut(command(workspace, "dvc", "repro", "normalize").stderr)) == 9

    # The first model is made in this process, which saves a minute of stages' imports.
    shutil.rmtree(layout.SAMPLES)
    backbone.run(params)
    run_folds(params, "0", "1")
    train("final", params)
    evaluate.run(params)
    publish.run(params)

    for path in arriving.glob(f"{NEWCOMER}.*"):
        shutil.copy(path, study)
    assert recordings_cut(run_on_schedule(workspace, version=2)) == [NEWCOMER]
    metrics, decision = read_json(layout.METRICS), read_json(layout.DECISION)
    assert (metrics["people"], bool(metrics["screen"])) == (10, True)
    assert (decision["against"], decision["needs_review"]) == (1, False)
    assert 0 < decision["shared_samples"] < metrics["samples"]
    card = read_json(layout.MODEL / CARD)
    assert card["start"]["weights_sha256"] == weights_hash(SHIPPED)
    assert card["architecture"]["head_pose"]
    report = layout.REPORT.read_text("utf-8")
    assert f"{SPOILT}.mp4</td><td>The eyes do not follow the targets" in report
    assert "The labels are uncertain: the camera is guessed to see 64°" in report

    forget_person(NEWCOMER, confirm=lambda doomed: True)
    assert [model["version"] for model in list_models()] == [1]
    assert len(list(layout.OWN_SHARDS.rglob("*.u8"))) == 10
