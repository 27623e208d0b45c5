"""Make a workspace: what `gazeline init` calls."""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.files import write_text
from gazeline.orchestration.lock import require_unix
from gazeline.storage.config import layout
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.params import set_params
from gazeline.workspace.checks import check_datasets
from gazeline.workspace.defaults import OtherDatasets, first_params, other_dataset_params
from gazeline.workspace.template import TEMPLATE, link_package, template_files
from gazeline.workspace.upgrade import RECORD, write_bases

# These are the user's from the start, so no upgrade touches them.
_COPIED_ONCE = ("forgotten.txt", ".dvc/config", ".dvc/.gitignore")
_FOLDERS = ("stages", "flows")
# Runs write here, and DVC deletes a stage's outputs before it starts.
_RESERVED = (".git", ".dvc", "src", "work", "outputs", "reports", "dvc.lock")


def init_workspace(
    folder: Path | str,
    dataset: str = "demo",
    data: Path | str | None = None,
    preset: str = "quick",
    *,
    model: str | None = None,
    train_on: OtherDatasets = (),
    test_on: OtherDatasets = (),
) -> None:
    """Make a workspace: a git and DVC repository with the pipeline and its params, in one commit.

    Args:
        folder: Where to make it. It may exist and hold the data, but none of a workspace's files.
        dataset: The name of a dataset's reader, such as "columbia", or "demo" for rendered people.
        data: The dataset's folder. The demo needs none.
        preset: "quick", "full", "imagenet", "paper" or "shipped", which sets the network, its start
            and the training's length.
        model: A built-in model's name, in place of the dataset's usual one.
        train_on: More datasets to train on, each as its reader's name and its folder.
        test_on: Datasets on which to test the final model, likewise.

    Raises:
        GazelineError: A name is unknown, the data cannot be read, or `folder` is in use. Nothing
            has then been written.

    Example:
        ::

            gazeline.init_workspace("ws", "columbia", "../Columbia", preset="full")
    """
    require_unix()
    folder = Path(folder)
    check_outside_stage_outputs(folder)
    changes = first_params(folder, dataset, None if data is None else Path(data), preset, model)
    for key, others in (("train_on", train_on), ("test_on", test_on)):
        if others:
            changes[key] = other_dataset_params(folder, others)
    with tempfile.TemporaryDirectory() as scratch:  # so that a refusal leaves nothing behind
        trial = shutil.copyfile(TEMPLATE / layout.PARAMS, Path(scratch, layout.PARAMS))
        set_params(trial, changes, check=partial(check_datasets, folder))
    template = template_files()
    for name in (*_FOLDERS, *template, *_COPIED_ONCE, *_RESERVED):
        if (folder / name).exists():
            raise GazelineError(f"{folder / name} exists already. Choose a new folder.")
    if shutil.which("git") is None:
        raise GazelineError("A workspace is a git repository, and git is missing. Install it.")

    for name, text in template.items():
        write_text(folder / name, text)
    write_bases(folder, template)
    for name in _COPIED_ONCE:
        shutil.copyfile(TEMPLATE / name, folder / name)
    set_params(folder / layout.PARAMS, changes)
    link_package(folder)

    _git(folder, "init")
    _git(folder, "add", "--force", str(RECORD), *template, *_COPIED_ONCE)
    # The user wrote none of this, and may have no git identity yet.
    author = ("-c", "user.name=gazeline", "-c", "user.email=", "-c", "commit.gpgsign=false")
    _git(folder, *author, "commit", "--message", "Create a gazeline workspace")


def _git(folder: Path, *arguments: str) -> None:
    done = subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise GazelineError(f"git failed in {folder}: {done.stderr.strip()}")
