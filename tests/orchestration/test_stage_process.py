from pathlib import Path

import pytest
from support import write_crops

from gazeline.errors import GazelineError
from gazeline.orchestration.dvc_stages import unchanged_inputs
from gazeline.storage.params import load_params, set_params
from gazeline.workspace.create import init_workspace
from gazeline.workspace.run import run_workspace


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    init_workspace(tmp_path, "table", write_crops(tmp_path / "crops", 1, 1))
    monkeypatch.chdir(tmp_path)


def change_epochs():
    set_params(Path("params.yaml"), {"train.epochs": 99})


def change_script():
    Path("stages/train.py").write_text("")


def add_crop():
    Path("crops/eyes/new.png").touch()


@pytest.mark.parametrize(
    ("stage", "edit", "name"),
    [
        ("train@0", change_epochs, "train"),
        ("publish", change_epochs, "train"),
        ("train@0", change_script, "stages/train.py"),
        ("normalize", add_crop, "crops/eyes/new.png"),
    ],
)
def test_an_edit_fails_the_running_stage_only_if_it_uses_it(stage, edit, name):
    with (
        unchanged_inputs("calibrate@0"),
        pytest.raises(GazelineError, match=f"^{name} changed while {stage}"),
        unchanged_inputs(stage),
    ):
        edit()


def test_a_file_that_dvc_ignores_may_change():
    with unchanged_inputs("normalize"):
        Path("crops/.DS_Store").touch()
    with pytest.raises(GazelineError, match="crops/seen changed"), unchanged_inputs("normalize"):
        Path("crops/seen").touch()


def test_a_wrong_path_does_not_replace_the_right_one():
    with pytest.raises(GazelineError, match="typo is not a folder"):
        run_workspace(changes={"normalize.path": "typo"})
    assert load_params().normalize.path == "crops"


def test_a_file_that_dvc_cannot_hash_is_named():
    Path("crops/eyes/lost.png").symlink_to("nowhere")
    with pytest.raises(GazelineError, match=r"lost\.png cannot be opened"):
        run_workspace()
