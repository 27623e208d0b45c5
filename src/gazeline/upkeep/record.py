"""What a run keeps in MLflow, so that it can be compared with, rebuilt, or found by person."""

import shutil
import tempfile
from importlib.metadata import distributions
from pathlib import Path

import polars as pl

from gazeline.evaluation.gate import recorded_predictions
from gazeline.files import PACKAGE, read_json, write_json, write_text
from gazeline.storage.config import layout
from gazeline.storage.config.settings import MODELS_PATH, Params
from gazeline.storage.samples.shards import Shard
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.parquet import write_parquet
from gazeline.tracking.model_uri import SHIPPED_NAME
from gazeline.tracking.registry import PEOPLE, PREDICTIONS

WORKSPACE, PACKAGES = "workspace", "requirements.txt"
START = "start.safetensors"  # in the workspace's archive, if the run started from a user's model

_PARTS = "parts.json"  # the recordings that were read, since a person may have more by now
_FILES = (layout.PARAMS, layout.DVC_LOCK, layout.FOLDS, layout.FORGOTTEN)
_PIPELINE = ("dvc.yaml", ".dvcignore", "stages")


def write_record(folder: Path, params: Params, predictions: pl.DataFrame) -> None:
    """Write into `folder` the present run's people, predictions, packages, pipeline and code."""
    shards = _shards_read(params)
    people = dict.fromkeys(prefix + shard.person for prefix, shard in shards)
    write_json(folder / PEOPLE, list(people))
    write_json(folder / _PARTS, [prefix + shard.part for prefix, shard in shards if shard.part])
    write_parquet(recorded_predictions(predictions), folder / PREDICTIONS)
    write_text(folder / PACKAGES, "".join(f"{line}\n" for line in installed_packages()))
    if layout.DVC_LOCK.exists():
        shutil.copyfile(layout.DVC_LOCK, folder / layout.DVC_LOCK)  # where MLflow's UI shows it

    own_networks = {model.code for model in params.ablation.values()} - {MODELS_PATH}
    with tempfile.TemporaryDirectory() as scratch:
        for path in (*_FILES, *map(Path, (*_PIPELINE, *own_networks))):
            _copy(path, Path(scratch, path))
        _copy(PACKAGE, Path(scratch, "src/gazeline"))
        # A folder's model is replaced by its workspace's next run, and a version may be deleted.
        if params.model.starts_from_model and params.model.initial_weights != SHIPPED_NAME:
            _copy(layout.BACKBONE, Path(scratch, START))
        shutil.make_archive(str(folder / WORKSPACE), "zip", scratch)


def recorded_names(folder: Path) -> set[str]:
    """Return the people, and the parts of their data, that the run of a record read."""
    names = set(read_json(folder / PEOPLE))
    if (folder / _PARTS).exists():  # which the first release did not write
        names.update(read_json(folder / _PARTS))
    return names


def _copy(source: Path, copy: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    elif source.exists():
        shutil.copyfile(source, copy)


def _shards_read(params: Params) -> list[tuple[str, Shard]]:
    """Return each dataset's shards, with the prefix of its people's names.

    A shard whose files were all skipped counts too, since the report names those files.
    """
    stores = [("", layout.SAMPLES)]
    stores += [(f"{key}/", layout.train_on(key)) for key in params.train_on]
    stores += [(f"{key}/", layout.test_on(key)) for key in params.test_on]
    return [(prefix, shard) for prefix, store in stores for shard, _ in Store(store).own_shards]


def installed_packages() -> list[str]:
    """Return every installed package, as lines for `pip install -r`."""
    lines = {f"{package.name}=={package.version}" for package in distributions()}
    return sorted(lines, key=str.lower)
