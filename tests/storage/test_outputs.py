"""Nothing that a user names is written where a run would delete it."""

import re
import shutil
from pathlib import Path

import pytest
from footage import write_model
from ruamel.yaml import YAML
from support import ROOT, screen_log
from typer.testing import CliRunner

from gazeline.cli.app import app
from gazeline.errors import GazelineError
from gazeline.evaluation.inspection import inspect_dataset, inspect_workspace
from gazeline.evaluation.refinement import write_refinement_report
from gazeline.inference.export import export_model
from gazeline.inference.profile import Profile
from gazeline.inference.rig import Rig
from gazeline.refinement.refine import refine
from gazeline.refinement.stream import Stream
from gazeline.storage.config import layout
from gazeline.storage.outputs import STAGE_FILES, rescue_user_files, stage_output_containing


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    folder = tmp_path / "ws"
    shutil.copytree(ROOT / "stages", folder / "stages")
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(ROOT / name, folder)
    (folder / "outputs/model").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


def test_every_output_in_dvc_yaml_is_known(workspace):
    stages = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"].values()
    outs = [out for stage in stages for out in stage.get("do", stage)["outs"]]
    names = [out if isinstance(out, str) else next(iter(out)) for out in outs]
    paths = [Path(re.sub(r"\$\{.*?\}", "0", name)) for name in names]
    assert len(paths) > 20
    assert [path for path in paths if not stage_output_containing(path)] == []


@pytest.mark.parametrize(
    "name",
    [
        "gaze.csv",
        "outputs/gaze.onnx",
        "outputs/model.onnx",
        "outputs/model/../gaze.onnx",
        "reports/inspect.html",
        "work/mine.csv",
        "../outputs/model/gaze.onnx",
    ],
)
def test_places_beside_them_are_the_users(workspace, name):
    assert stage_output_containing(Path(name)) is None


def test_they_are_found_from_any_folder_and_through_links(workspace, tmp_path, monkeypatch):
    model = workspace / "outputs/model"
    (tmp_path / "shortcut").symlink_to(model)
    (tmp_path / "in.onnx").symlink_to(model / "a.onnx")
    (model / "out.onnx").symlink_to(tmp_path / "a.onnx")
    (tmp_path / "disk").mkdir()
    (workspace / "work").symlink_to(tmp_path / "disk")
    assert stage_output_containing(tmp_path / "disk/final/a") == workspace / "work/final"
    monkeypatch.chdir(model)
    assert stage_output_containing(Path("a.onnx")) == model
    monkeypatch.chdir(tmp_path)
    for name in ("ws/outputs/model/new/a", "shortcut/a", "in.onnx", "shortcut/out.onnx"):
        assert stage_output_containing(Path(name)) == model
    assert stage_output_containing(Path("ws/work/final/a")) == workspace / "work/final"


@pytest.mark.parametrize(
    "arguments",
    [
        "export model -o outputs/model/gaze.onnx",
        "predict 0 --model model -o outputs/predictions.parquet --force",
        "predict 0 --model model -o a.csv --overlay outputs/model/a.mp4",
        "predict photos --model model -o a.csv --overlay reports/plots",
        "predict photos --dataset table --model model -o outputs/model/a.csv",
        "calibrate a.mp4 log.csv --model model -o outputs/model/me.json",
        "refine log.csv -o reports/plots/a.csv",
        "refine log.csv -o a.csv --report reports/report.html --force",
        "train-pt -o work/train_pt/0.safetensors --steps 1",
        "inspect -o outputs/model/a.html",
        "init outputs/model/new",
        "reproduce 1 work/final/old",
    ],
)
def test_a_command_refuses_before_any_work(workspace, arguments):
    (workspace / "photos").mkdir()
    for name in ("log.csv", "photos/a.png"):
        (workspace / name).touch()
    before = set(workspace.rglob("*"))
    with pytest.raises(GazelineError, match="would be lost"):
        CliRunner().invoke(app, arguments.split(), catch_exceptions=False)
    assert set(workspace.rglob("*")) == before


def test_the_python_functions_refuse_too(workspace):
    result = refine(screen_log(2, 20), screen_px=(1600, 900))
    profile = Profile(person="me", model="", rig=Rig.of(), corrections={}, targets=[])
    writers = {
        "a.onnx": lambda path: export_model(write_model(workspace / "mine"), path),
        "a.csv": result.write,
        "a.html": lambda path: write_refinement_report(result, path),
        "b.html": lambda path: inspect_dataset("crops", "table", path),
        "c.html": lambda path: inspect_workspace(".", path),
        "a.json": profile.save,
        "b.json": Stream(screen_px=(1600, 900)).save,
    }
    for name, write in writers.items():
        with pytest.raises(GazelineError, match="would be lost"):
            write(f"outputs/model/{name}")
    assert not any((workspace / "outputs/model").iterdir())


def test_a_users_files_are_moved_and_never_replace_each_other(tmp_path):
    model = tmp_path / "outputs/model"
    (model / "notes").mkdir(parents=True)
    for name in ("card.json", "model.safetensors", "notes/a.txt"):
        (model / name).write_text(name)
    for night in ("first", "second"):
        (model / "gaze.onnx").write_text(night)
        rescue_user_files(tmp_path)

    def files_in(folder):
        return {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}

    assert set(files_in(model)) == {"card.json", "model.safetensors"}
    assert files_in(tmp_path / "rescued/outputs/model") == {
        "gaze.onnx": "first",
        "gaze-2.onnx": "second",
        "a.txt": "notes/a.txt",
    }


def test_every_folder_that_a_run_or_forget_deletes_is_searched():
    folders = {path for path in (*layout.FROM_PEOPLE, *layout.FROM_NOBODY) if not path.suffix}
    assert folders == set(STAGE_FILES)
