"""Make a workspace."""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.files import write_text
from gazeline.orchestration.lock import require_unix
from gazeline.storage import layout
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.params import set_params
from gazeline.workspace.checks import check_datasets
from gazeline.workspace.defaults import Others, first_params, keyed
from gazeline.workspace.source import TEMPLATE, link_package
from gazeline.workspace.upgrade import RECORD, template_files, write_bases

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
    train_on: Others = (),
    test_on: Others = (),
) -> None:
    """Make `folder` a git and DVC repository with the pipeline and its params, in one commit.

    `train_on` and `test_on` are more datasets, each as its reader's name and its folder.
    """
    require_unix()
    folder = Path(folder)
    check_outside_stage_outputs(folder)
    changes = first_params(folder, dataset, None if data is None else Path(data), preset, model)
    for key, others in (("train_on", train_on), ("test_on", test_on)):
        changes |= {key: keyed(folder, others)} if others else {}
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
