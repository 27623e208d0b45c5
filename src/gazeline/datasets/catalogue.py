"""One module for each dataset, under its name, with `find(folder, request) -> Dataset`."""

import importlib
import pkgutil
from pathlib import Path

from gazeline.datasets import readers
from gazeline.datasets.dataset import Dataset, Request
from gazeline.errors import GazelineError
from gazeline.geometry.angles import Convention
from gazeline.geometry.patch import PATCHES
from gazeline.storage.settings import Normalize


def reader_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(readers.__path__)]


def find_dataset(name: str, folder: Path, request: Request) -> Dataset:
    """Refuse a wrong folder at once. No image is read until a person's samples are."""
    if name not in reader_names():
        raise GazelineError(f"No dataset {name!r}. Use {', '.join(reader_names())}.")
    dataset: Dataset = importlib.import_module(f"{readers.__name__}.{name}").find(folder, request)
    return dataset


def open_dataset(name: str, folder: Path, request: Request) -> Dataset:
    """As `find_dataset`, if it can give the patch that is asked for."""
    dataset = find_dataset(name, folder, request)
    if request.patch not in dataset.patches:
        raise GazelineError(
            f"The model reads {request.patch}, but {name} in {folder} gives only "
            f"{' or '.join(map(str, dataset.patches))}. Use another model, or other data."
        )
    return dataset


def own_request(settings: Normalize) -> Request:
    return Request(PATCHES[settings.patch], settings.release, settings.rate_hz)


def other_request(settings: Normalize, convention: Convention, *, for_training: bool) -> Request:
    """For a dataset beside the workspace's own, whose labels have `convention`."""
    return Request(PATCHES[settings.patch], "auto", settings.rate_hz, convention, for_training)
