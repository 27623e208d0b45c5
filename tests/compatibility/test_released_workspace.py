"""A workspace that the first release made goes on under today's code."""

import ast
import os
import re
import signal
import subprocess
import time

import pytest
from released import has_history, released_template, unpack_release, write_released_workspace
from ruamel.yaml import YAML
from running import mlflow_runs
from support import BIN, ROOT, command

from gazeline.machine import reserve_port
from gazeline.storage.params import ADDED_PARAMS, load_params, set_params
from gazeline.tracking.registry import list_models
from gazeline.workspace.template import template_files
from gazeline.workspace.upgrade import upgrade_workspace

needs_history = pytest.mark.skipif(not has_history(), reason="needs the release in git's history")

# In the release's own keys, which is why the other tests' tiny params are not used.
TINY = (
    *("normalize.demo_people=6", "normalize.demo_frames=12", "split.folds=2", "compute.threads=1"),
    *("synthesize.count=40", "model.width=4", "model.decoder_width=4", "train_pt.steps=2"),
    *("pretrain.epochs=1", "pretrain.batch_size=16", "train.epochs=1", "train.batch_size=16"),
)
OWN_STAGE = ("-n", "mine", "-d", "reports/metrics.json", "-o", "mine.json")
OWN_COMMAND = "cp reports/metrics.json mine.json"


def read_yaml(text):
    return YAML(typ="safe").load(text)


def dotted_values(section, prefix=""):
    values = {}
    for key, value in section.items():
        if isinstance(value, dict) and value:
            values |= dotted_values(value, f"{prefix}{key}.")
        else:
            values[prefix + key] = value
    return values


def test_an_unedited_workspace_gets_todays_files_and_keeps_its_values(tmp_path):
    write_released_workspace(tmp_path)
    before = load_params(tmp_path / "params.yaml")
    upgrade_workspace(tmp_path)
    assert load_params(tmp_path / "params.yaml") == before

    today = template_files()
    values = dotted_values(read_yaml((tmp_path / "params.yaml").read_text()))
    assert values.keys() == dotted_values(read_yaml(today.pop("params.yaml"))).keys()
    released = dotted_values(read_yaml(released_template()["params.yaml"]))
    assert values == released | ADDED_PARAMS, "Each new param needs an entry in ADDED_PARAMS."
    assert {name: (tmp_path / name).read_text() for name in today} == today
    assert len(list(tmp_path.glob("*/*.py"))) == sum(name.endswith(".py") for name in today)


def test_a_stage_from_dvc_stage_add_survives_todays_changes(tmp_path):
    write_released_workspace(tmp_path)
    command(tmp_path, "dvc", "init", "--no-scm")
    command(tmp_path, "dvc", "stage", "add", *OWN_STAGE, OWN_COMMAND)
    upgrade_workspace(tmp_path)
    pipeline = read_yaml((tmp_path / "dvc.yaml").read_text())
    assert pipeline["stages"].pop("mine")["cmd"] == OWN_COMMAND
    assert pipeline == read_yaml(template_files()["dvc.yaml"])


@pytest.mark.parametrize("stage", ["normalize", "synthesize"])
def test_the_first_stages_of_an_old_pipeline_can_still_start(stage):
    """DVC stops at a missing dependency, and the stage could then not say what to run."""
    deps = read_yaml(released_template()["dvc.yaml"])["stages"][stage]["deps"]
    code = [dep.replace("${src}", "src/gazeline") for dep in deps if "${src}" in dep]
    assert code
    assert [path for path in code if not (ROOT / path).exists()] == []


def test_what_a_running_schedule_imports_is_still_there(tmp_path):
    """It calls these by their old names, and only then can the workspace be upgraded."""
    nodes = ast.parse(released_template()["flows/retrain.py"]).body
    imports = "\n".join(ast.unparse(node) for node in nodes if isinstance(node, ast.ImportFrom))
    assert "unattended" in imports
    command(tmp_path, "python", "-c", imports)


@needs_history
def test_the_shipped_base_is_what_the_release_put_in_workspaces(tmp_path):
    release = unpack_release(tmp_path)
    paths = [*release.glob("stages/*"), *release.glob("flows/*")]
    paths += [release / name for name in ("dvc.yaml", "params.yaml", ".dvcignore")]
    files = {str(path.relative_to(release)): path.read_text() for path in paths}
    files[".gitignore"] = (release / "src/gazeline/workspace/gitignore").read_text()
    assert released_template() == files


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A link to the source that commands run, which is the release's until `install_today`."""
    link = tmp_path / "installed"
    link.symlink_to(unpack_release(tmp_path / "release") / "src")
    monkeypatch.setenv("PYTHONPATH", str(link))
    return link


def install_today(installed):
    link = installed.with_name("today")
    link.symlink_to(ROOT / "src")
    link.replace(installed)


@pytest.fixture
def workspace(installed, tmp_path):
    """Made and run by the release, with version 1 as its champion."""
    folder = tmp_path / "workspace"
    command(tmp_path, "gazeline", "init", folder)
    command(folder, "gazeline", "run", *(f"--set={assignment}" for assignment in TINY))
    command(folder, "gazeline", "promote", 1)
    assert (folder / "src/gazeline").resolve().is_relative_to(tmp_path / "release")
    return folder


@pytest.mark.slow
@needs_history
def test_it_runs_with_its_history_its_champion_and_the_users_stage(workspace, installed, tmp_path):
    command(workspace, "dvc", "stage", "add", *OWN_STAGE, OWN_COMMAND)
    first_run_id = mlflow_runs(workspace)[1][0][0].info.run_id
    install_today(installed)
    # An upgrade by pip replaces the code behind this link.
    (workspace / "src/gazeline").unlink()
    (workspace / "src/gazeline").symlink_to(ROOT / "src/gazeline")

    refused = command(workspace, "dvc", "repro", check=False)
    assert refused.returncode != 0
    assert "Run `gazeline upgrade`" in refused.stderr

    assert "Upgraded the workspace" in command(workspace, "gazeline", "run").stderr
    metrics = (workspace / "reports/metrics.json").read_bytes()
    assert (workspace / "mine.json").read_bytes() == metrics
    assert command(workspace, "dvc", "status", "--json").stdout.strip() == "{}"
    assert mlflow_runs(workspace)[1][0][0].info.run_id == first_run_id
    # So small a model never beats predicting the mean, and the gate leaves the champion alone.
    champions = [model for model in list_models(workspace) if model["champion"]]
    assert [(model["version"], model["run_id"]) for model in champions] == [(1, first_run_id)]

    rebuilt = command(workspace, "gazeline", "reproduce", 1, tmp_path / "again").stdout
    assert "same      outputs/predictions.parquet" in rebuilt


@pytest.mark.slow
@needs_history
def test_its_schedule_goes_on_when_the_package_is_upgraded_under_it(installed, tmp_path):
    workspace, log = tmp_path / "workspace", tmp_path / "schedule.log"
    command(tmp_path, "gazeline", "init", workspace)
    set_params(workspace / "params.yaml", {"normalize.demo_people": 6, "normalize.demo_frames": 2})

    def wait_for(*texts):
        """Wait until the log holds the texts in this order."""
        deadline_s = time.monotonic() + 900
        while not re.search(".*".join(texts), log.read_text(), re.DOTALL):
            assert schedule.poll() is None, log.read_text()
            assert time.monotonic() < deadline_s, log.read_text()
            time.sleep(0.5)

    port = reserve_port()
    arguments = [BIN / "gazeline", "schedule", "--interval=20s", "--settle=1s", f"--port={port}"]
    with log.open("w") as file:
        schedule = subprocess.Popen(
            arguments, cwd=workspace, stdout=file, stderr=file, start_new_session=True
        )
    try:
        wait_for("Serving")
        install_today(installed)
        wait_for("Upgraded the workspace", "\nnormalize\n", "\nsplit\n")
    finally:
        os.killpg(schedule.pid, signal.SIGKILL)
        schedule.wait()
    assert (workspace / "src/gazeline").resolve() == ROOT / "src/gazeline"
