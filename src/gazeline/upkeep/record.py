"""What a run keeps in MLflow, so that it can be compared with, rebuilt, or found by person."""

import shutil
from importlib.metadata import distributions
from pathlib import Path

import polars as pl

from gazeline.evaluation.gate import recorded_predictions
from gazeline.files import PACKAGE, write_json, write_text
from gazeline.storage import layout
from gazeline.storage.samples.store import Store
from gazeline.storage.settings import MODELS_PATH, Params
from gazeline.storage.tables.parquet import write_parquet
from gazeline.tracking.registry import PEOPLE, PREDICTIONS

WORKSPACE, PACKAGES = "workspace", "requirements.txt"

_FILES = (layout.PARAMS, layout.DVC_LOCK, layout.FOLDS, layout.FORGOTTEN)
_PIPELINE = ("dvc.yaml", ".dvcignore", "stages")


def write_record(folder: Path, params: Params, predictions: pl.DataFrame) -> None:
    people = _people_in(layout.SAMPLES)
    for keys, place in ((params.train_on, layout.train_on), (params.test_on, layout.test_on)):
        people += [f"{key}/{name}" for key in keys for name in _people_in(place(key))]
    write_json(folder / PEOPLE, people)
    write_parquet(recorded_predictions(predictions), folder / PREDICTIONS)
    write_text(folder / PACKAGES, "".join(f"{line}\n" for line in installed_packages()))

    own_code = {model.code for model in params.ablation.values()} - {MODELS_PATH}
    sources = {path: path for path in (*_FILES, *map(Path, (*_PIPELINE, *own_code)))}
    for name, source in (sources | {Path("src/gazeline"): PACKAGE}).items():
        copy = folder / WORKSPACE / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
        elif source.exists():
            shutil.copyfile(source, copy)
    shutil.make_archive(str(folder / WORKSPACE), "zip", folder / WORKSPACE)
    if layout.DVC_LOCK.exists():
        shutil.copyfile(layout.DVC_LOCK, folder / layout.DVC_LOCK)  # where MLflow's UI shows it
    shutil.rmtree(folder / WORKSPACE)


def _people_in(store: Path) -> list[str]:
    """Someone whose files were all skipped counts too, since the report names those files."""
    return list(dict.fromkeys(shard.person for shard, _ in Store(store).own_shards))


def installed_packages() -> list[str]:
    return sorted(
        {f"{package.name}=={package.version}" for package in distributions()}, key=str.lower
    )
