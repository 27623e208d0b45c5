"""What can be refused before any stage runs."""

import os
from pathlib import Path

from gazeline.datasets import unityeyes
from gazeline.datasets.readers import open_dataset
from gazeline.errors import GazelineError
from gazeline.storage import layout
from gazeline.storage.settings import Params


def check_run(workspace: Path, params: Params) -> None:
    """Refuse a missing GPU, and a data folder that is missing, empty or of another kind."""
    if params.normalize.dataset != "demo":
        check_dataset(workspace, params.normalize.dataset, workspace / params.normalize.path)
    if params.synthesize.source == "unityeyes":
        _check_watchable(workspace, workspace / params.synthesize.path)
        unityeyes.find_labels(workspace / params.synthesize.path)
    if params.compute.device == "cuda":
        from gazeline.models.compute import set_up  # noqa: PLC0415 (torch is slow to import)

        set_up(params.compute)


def check_dataset(workspace: Path, dataset: str, folder: Path) -> None:
    _check_watchable(workspace, folder)
    open_dataset(dataset, folder)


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
