"""Make a workspace."""

import shutil
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from gazeline.errors import GazelineError
from gazeline.storage import layout
from gazeline.storage.params import set_params
from gazeline.workspace.checks import check_dataset
from gazeline.workspace.source import TEMPLATE, link_package

_HERE = Path(__file__).parent
_FILES = ("dvc.yaml", "params.yaml", ".dvcignore", ".dvc/config", ".dvc/.gitignore")
_FOLDERS = ("stages", "flows")
# Runs write here, and DVC deletes a stage's outputs before it starts.
_RESERVED = (".git", ".gitignore", ".dvc", "src", "work", "outputs", "reports", "dvc.lock")


def init_workspace(
    folder: Path | str, dataset: str = "demo", data: Path | str | None = None, preset: str = "quick"
) -> None:
    """Make `folder` a git and DVC repository with the pipeline and its params, in one commit."""
    folder = Path(folder)
    changes = _changes(folder, dataset, None if data is None else Path(data), preset)
    for name in (*_FILES, *_FOLDERS, *_RESERVED):
        if (folder / name).exists():
            raise GazelineError(f"{folder / name} exists already. Choose a new folder.")
    if shutil.which("git") is None:
        raise GazelineError("A workspace is a git repository, and git is missing. Install it.")

    (folder / ".dvc").mkdir(parents=True)
    for name in _FILES:
        shutil.copyfile(TEMPLATE / name, folder / name)
    for name in _FOLDERS:
        (folder / name).mkdir()
        for script in (TEMPLATE / name).glob("*.py"):
            shutil.copyfile(script, folder / name / script.name)
    shutil.copyfile(_HERE / "gitignore", folder / ".gitignore")
    set_params(folder / layout.PARAMS, changes)
    link_package(folder)

    _git(folder, "init")
    _git(folder, "add", "--force", ".gitignore", *_FILES, *_FOLDERS)
    # The user wrote none of this, and may have no git identity yet.
    author = ("-c", "user.name=gazeline", "-c", "user.email=", "-c", "commit.gpgsign=false")
    _git(folder, *author, "commit", "--message", "Create a gazeline workspace")


def _changes(folder: Path, dataset: str, data: Path | None, preset: str) -> dict[str, object]:
    choices = YAML(typ="safe").load(_HERE / "presets.yaml")
    for kind, name in (("dataset", dataset), ("preset", preset)):
        if name not in choices[f"{kind}s"]:
            raise GazelineError(f"No {kind} {name!r}. Use {', '.join(choices[f'{kind}s'])}.")
    changes = {"preset": preset, **choices["presets"][preset], **choices["datasets"][dataset]}
    if dataset == "demo":
        if data is not None:
            raise GazelineError("The demo reads no folder. Name your data's kind with --dataset.")
        return {} if preset == "quick" else changes
    if data is None:
        raise GazelineError(f"The dataset {dataset} needs its folder. Give it with --data.")

    check_dataset(folder, dataset, data)
    # Either way, the workspace can be moved and still find its data.
    path, root = data.resolve(), folder.resolve()
    path = path.relative_to(root) if path.is_relative_to(root) else path
    return changes | {"normalize.dataset": dataset, "normalize.path": str(path)}


def _git(folder: Path, *arguments: str) -> None:
    done = subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise GazelineError(f"git failed in {folder}: {done.stderr.strip()}")
