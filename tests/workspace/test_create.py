import shutil
import subprocess

import pytest
from support import ROOT, command, write_crops

from gazeline.errors import GazelineError
from gazeline.storage.params import load_params
from gazeline.workspace.create import init_workspace
from gazeline.workspace.template import link_package


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


def test_the_default_workspace_is_the_checkouts_pipeline_in_one_commit(tmp_path):
    init_workspace(tmp_path)
    for name in ("dvc.yaml", "params.yaml", "stages/train.py", "flows/run.py", ".dvc/config"):
        assert (tmp_path / name).read_bytes() == (ROOT / name).read_bytes()
    assert git(tmp_path, "status", "--porcelain") == ""
    assert command(tmp_path, "dvc", "config", "core.analytics").stdout.strip() == "false"


@pytest.mark.parametrize(("preset", "width"), [("quick", 16), ("full", 64), ("paper", 64)])
def test_presets_and_data_inside_the_workspace(tmp_path, preset, width):
    init_workspace(tmp_path, "table", write_crops(tmp_path / "my faces", 1, 1), preset)
    params = load_params(tmp_path / "params.yaml")
    assert (params.preset, params.model.width, params.normalize.path) == (preset, width, "my faces")
    (tmp_path / "faces.zip").touch()
    git(tmp_path, "add", "--all")
    assert "faces" not in git(tmp_path, "ls-files")


def test_the_paper_preset_has_the_published_recipe_and_none_of_our_additions(tmp_path):
    init_workspace(tmp_path, preset="paper")
    params = load_params(tmp_path / "params.yaml")
    train, augment, loss, model = params.train, params.augment, params.loss, params.model
    assert (train.epochs, train.batch_size, train.learning_rate) == (100, 64, 1e-4)
    assert (train.optimiser, train.schedule, train.weight_decay) == ("adam", "steps", 5e-5)
    assert (loss.heatmap_weight, loss.radius_weight, loss.gaze_weight) == (5, 1, 1)
    used = {name for name, most in vars(augment).items() if most}
    assert used == {"blur_px", "downscale", "brightness", "contrast", "lines"}
    ours = (model.views, model.initial_weights, loss.learns_kappa, train.averaged_share)
    assert ours == (1, "random", False, 0)


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ("ws", {"dataset": "mpii"}, "No dataset 'mpii'. Use demo, columbia, eve, gazehub"),
        ("ws", {"preset": "fast"}, "No preset 'fast'"),
        ("ws", {"dataset": "table"}, "needs its folder"),
        ("ws", {"data": "empty"}, "The demo reads no folder"),
        ("ws", {"dataset": "table", "data": "missing"}, "missing is not a folder"),
        ("ws", {"dataset": "table", "data": "empty"}, "empty has no samples.csv"),
        ("crops/ws", {"dataset": "table", "data": "crops"}, "The workspace lies in the data"),
        ("ws", {"dataset": "table", "data": "linked"}, "eyes is a link to a folder"),
        ("ws", {"test_on": [("table", "ws/work/samples")]}, "which runs overwrite"),
        ("ws", {"model": "initnet"}, "the demo has only grey eyes"),
        ("ws", {"dataset": "table", "data": "crops", "model": "face_resnet"}, "reads 224×224"),
        ("ws", {"train_on": [("table", "crops")], "test_on": [("table", "crops")]}, "in both"),
    ],
)
def test_a_refused_workspace_leaves_nothing(tmp_path, monkeypatch, folder, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    shutil.copytree(write_crops(tmp_path / "crops", 1, 1), "linked", ignore=lambda *_: ["eyes"])
    (tmp_path / "linked/eyes").symlink_to(tmp_path / "crops/eyes")
    with pytest.raises(GazelineError, match=message):
        init_workspace(folder, **options)
    assert not (tmp_path / folder).exists()


def test_existing_files_are_never_overwritten(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(GazelineError, match="exists already"):
        init_workspace(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_link_to_an_old_install_is_renewed(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/gazeline").symlink_to(tmp_path / "gone")
    link_package(tmp_path)
    assert (tmp_path / "src/gazeline/training/losses.py").is_file()


def test_the_wheel_alone_makes_the_same_workspace(tmp_path, wheel, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(wheel))
    command(tmp_path, "gazeline", "init", "wheel")
    init_workspace(tmp_path / "checkout")
    assert (tmp_path / "wheel/src/gazeline").resolve() == wheel / "gazeline"
    files = [git(tmp_path / name, "ls-files", "--stage") for name in ("wheel", "checkout")]
    assert files[0] == files[1]
