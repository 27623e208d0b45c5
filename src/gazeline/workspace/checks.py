"""What can be refused before any stage runs."""

from pathlib import Path

from gazeline.datasets import unityeyes
from gazeline.datasets.readers import open_dataset
from gazeline.errors import GazelineError
from gazeline.storage import layout
from gazeline.storage.settings import Params


def check_data(workspace: Path, params: Params) -> None:
    """Refuse a data folder that is missing, empty or of another kind."""
    if params.normalize.dataset != "demo":
        check_dataset(workspace, params.normalize.dataset, workspace / params.normalize.path)
    if params.synthesize.source == "unityeyes":
        _check_apart(workspace, workspace / params.synthesize.path)
        unityeyes.find_labels(workspace / params.synthesize.path)


def check_dataset(workspace: Path, dataset: str, folder: Path) -> None:
    _check_apart(workspace, folder)
    open_dataset(dataset, folder)


def _check_apart(workspace: Path, folder: Path) -> None:
    if workspace.resolve().is_relative_to(folder.resolve()):
        raise GazelineError(
            f"The workspace lies in the data folder {folder}, so every run would change the data. "
            "Put the two side by side, or the data inside the workspace."
        )
    for generated in (layout.WORK, layout.MODEL.parent, layout.REPORT.parent, layout.MLRUNS):
        if folder.resolve().is_relative_to(workspace.resolve() / generated):
            raise GazelineError(f"{folder} is under {generated}/, which runs overwrite. Move it.")
