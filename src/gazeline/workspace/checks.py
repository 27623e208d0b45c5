"""What can be refused before any stage runs."""

import os
import subprocess
import sys
from pathlib import Path

from gazeline.datasets import unityeyes
from gazeline.datasets.readers import open_dataset
from gazeline.errors import GazelineError, ReportedError
from gazeline.storage import layout
from gazeline.storage.settings import MODELS_PATH, Entrant, Params


def check_run(workspace: Path, params: Params) -> None:
    """Refuse a missing GPU, a broken network, and a missing, empty or unfit data folder."""
    if params.normalize.dataset != "demo":
        check_dataset(workspace, params.normalize.dataset, workspace / params.normalize.path)
    if params.synthesize.source == "unityeyes":
        _check_watchable(workspace, workspace / params.synthesize.path)
        unityeyes.find_labels(workspace / params.synthesize.path)
    for entrant in params.ablation.values():
        if entrant.code != MODELS_PATH:
            _check_own_network(workspace, entrant)
    if params.compute.device == "cuda":
        from gazeline.models.compute import set_up  # noqa: PLC0415 (torch is slow to import)

        set_up(params.compute)


def check_dataset(workspace: Path, dataset: str, folder: Path) -> None:
    _check_watchable(workspace, folder)
    open_dataset(dataset, folder)


def _check_own_network(workspace: Path, entrant: Entrant) -> None:
    # In a process of its own, so that a caller's interpreter never holds a stale copy of the code.
    trial = [sys.executable, "-P", "-m", "gazeline.models.own", entrant.name, entrant.code]
    if subprocess.run(trial, cwd=workspace, check=False).returncode:
        raise ReportedError(f"{entrant.name} cannot be used. The cause is on standard error.")


def _check_watchable(workspace: Path, folder: Path) -> None:
    if workspace.resolve().is_relative_to(folder.resolve()):
        raise GazelineError(
            f"The workspace lies in the data folder {folder}, so every run would change the data. "
            "Put the two side by side, or the data inside the workspace."
        )
    for generated in (layout.WORK, layout.MODEL.parent, layout.REPORT.parent, layout.MLRUNS):
        if folder.resolve().is_relative_to(workspace.resolve() / generated):
            raise GazelineError(f"{folder} is under {generated}/, which runs overwrite. Move it.")
    for path in folder.rglob("*"):
        if not os.access(path, os.R_OK):
            raise GazelineError(
                f"{path} cannot be opened, and DVC must hash it. Mend or remove it."
            )
