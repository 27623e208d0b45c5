"""Open a dataset by its name, with the module of that name in `gazeline.datasets.readers`."""

import importlib
import pkgutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gazeline.datasets import readers
from gazeline.datasets.dataset import Dataset, Request, Setup
from gazeline.errors import GazelineError
from gazeline.geometry.angles import Convention
from gazeline.geometry.patch import PATCHES
from gazeline.storage.config.settings import Normalize


def reader_names() -> list[str]:
    """Return the names of all datasets that can be read."""
    return [module.name for module in pkgutil.iter_modules(readers.__path__)]


def find_dataset(name: str, folder: Path, request: Request) -> Dataset:
    """Find a dataset's people in a folder, without reading any image.

    Raises:
        GazelineError: There is no reader of this name, or the folder has not its layout.
    """
    if name not in reader_names():
        raise GazelineError(f"No dataset {name!r}. Use {', '.join(reader_names())}.")
    reader = importlib.import_module(f"{readers.__name__}.{name}")
    dataset: Dataset = reader.find(folder, request)
    return replace(dataset, reader=reader.__name__)


def open_dataset(name: str, folder: Path, request: Request) -> Dataset:
    """Call `find_dataset`, and refuse a dataset that cannot give the requested patch."""
    dataset = find_dataset(name, folder, request)
    if request.patch not in dataset.patches:
        available = " or ".join(str(patch) for patch in dataset.patches)
        raise GazelineError(
            f"The model reads {request.patch}, but {name} in {folder} gives only {available}. "
            "Use another model, or other data."
        )
    return dataset


def own_request(settings: Normalize) -> Request:
    """Return the request for a workspace's own dataset."""
    return Request(
        PATCHES[settings.patch], settings.release, settings.rate_hz, setup=_setup(settings)
    )


def other_request(settings: Normalize, convention: Convention, *, for_training: bool) -> Request:
    """Return the request for a `train_on` or `test_on` dataset, with labels in `convention`."""
    request = own_request(settings)
    return replace(request, release="auto", convention=convention, for_training=for_training)


def _setup(settings: Normalize) -> Setup:
    """Convert the params, in which whatever is unknown is empty."""
    stated: dict[str, Any] = {}
    for name, value in asdict(settings.setup).items():
        if value:
            stated[name] = tuple(value) if isinstance(value, list) else value
    return Setup(**stated)
