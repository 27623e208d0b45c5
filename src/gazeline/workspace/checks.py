"""What can be refused before any stage runs."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from gazeline.datasets.catalogue import open_dataset, own_request
from gazeline.datasets.dataset import Request
from gazeline.errors import GazelineError, ReportedError
from gazeline.storage.config import layout
from gazeline.storage.config.settings import (
    MODELS_PATH,
    AblationModel,
    Compute,
    Normalize,
    OtherDataset,
    Params,
    Synthesize,
)
from gazeline.synthesis import unityeyes
from gazeline.synthesis.mesh import facekit

_TRAININGS = ("pretrain", "train", "train_final")


def check_run(workspace: Path, params: Params) -> None:
    """Refuse a training without its GPU, a broken network, and a missing or unfit data folder."""
    check_datasets(workspace, params)
    _check_synthetic_source(workspace, params.synthesize)
    for model in {model.name: model for model in params.ablation.values()}.values():
        if model.code != MODELS_PATH:
            _check_own_network(workspace, model, params.normalize.patch)
    if params.parallel not in ("none", "local") and find_spec("prefect_ray") is None:
        raise GazelineError("parallel needs Ray. Install it: pip install 'gazeline[ray]'")
    # A cluster's GPUs are on its workers, and its head needs none.
    if params.compute.device == "cuda" and params.parallel in ("none", "local", "ray"):
        _check_gpu(workspace, params.compute)


def check_datasets(workspace: Path, params: Params) -> None:
    """Refuse a dataset that cannot be read, or that has someone whom the model is trained on."""
    main_request = own_request(params.normalize)
    other_request = Request(main_request.patch, setup=main_request.setup)
    # Each dataset's params, what is asked of it, and whether the model is trained on it.
    used: list[tuple[Normalize | OtherDataset, Request, bool]] = []
    if params.normalize.dataset != "demo":
        used.append((params.normalize, main_request, True))
    used += [(other, other_request, True) for other in params.train_on.values()]
    used += [(other, other_request, False) for other in params.test_on.values()]

    trained_in: dict[tuple[str, str], str] = {}  # the folder of each cohort's each person
    for settings, request, is_trained_on in used:
        folder = workspace / settings.path
        _check_watchable(workspace, folder)
        dataset = open_dataset(settings.dataset, folder, request)
        for name in dataset.names:
            identity = (dataset.cohort, name)
            if identity in trained_in:
                raise GazelineError(
                    f"{name} is in both {trained_in[identity]} and {settings.path}, so the "
                    "model would be tested on someone whom it knows. Leave one out."
                )
            if is_trained_on:
                trained_in[identity] = settings.path


def _check_synthetic_source(workspace: Path, settings: Synthesize) -> None:
    if settings.source == "renderer":
        return
    folder = workspace / settings.path
    _check_watchable(workspace, folder)
    if settings.source == "mesh":
        facekit.check_ready(folder)
    else:
        unityeyes.find_labels(folder)


def _check_gpu(workspace: Path, settings: Compute) -> None:
    """Without the GPU, only a workspace whose networks were trained elsewhere can run.

    DVC alone knows whether a committed training is stale, so that stage refuses for itself.
    """
    # Both torch and DVC are slow to import.
    from gazeline.models import compute  # noqa: PLC0415
    from gazeline.orchestration.dvc_stages import uncommitted_outputs  # noqa: PLC0415

    if not compute.lacks_gpu(settings):
        return
    if copied := uncommitted_outputs(workspace, _TRAININGS):
        raise GazelineError(
            f"{copied[0]} holds weights that DVC has not recorded and would delete, and this "
            "machine has no GPU to train them again. If they were trained from these params and "
            f"data, record them: dvc commit --force {' '.join(_TRAININGS)}"
        )
    if not (workspace / layout.DVC_LOCK).exists():
        compute.require_training_device(settings)


def _check_own_network(workspace: Path, model: AblationModel, patch: str) -> None:
    """Try the network in another process, so that this one never holds a stale copy of its code."""
    trial = [
        sys.executable,
        "-P",
        "-m",
        "gazeline.training.own_networks",
        model.name,
        model.code,
        patch,
    ]
    if subprocess.run(trial, cwd=workspace, check=False).returncode:
        raise ReportedError(f"{model.name} cannot be used. The cause is on standard error.")


def _check_watchable(workspace: Path, folder: Path) -> None:
    """Refuse a data folder whose changes DVC could not follow, or that a run would change."""
    if workspace.resolve().is_relative_to(folder.resolve()):
        raise GazelineError(
            f"The workspace lies in the data folder {folder}, so every run would change the data. "
            "Put the two side by side, or the data inside the workspace."
        )
    for generated in (layout.WORK, layout.MODEL.parent, layout.REPORT.parent, layout.MLRUNS):
        if folder.resolve().is_relative_to(workspace.resolve() / generated):
            raise GazelineError(f"{folder} is under {generated}/, which runs overwrite. Move it.")
    for path in folder.rglob("*"):
        if path.is_symlink() and path.is_dir():
            raise GazelineError(
                f"{path} is a link to a folder, in which DVC would see no change. "
                "Replace it with a folder of links to the files, as `cp -rs` makes."
            )
        if not os.access(path, os.R_OK):
            raise GazelineError(
                f"{path} cannot be opened, and DVC must hash it. Mend or remove it."
            )
