"""The baseline for a run's overhead: its work with no DVC, Prefect, MLflow or other process."""

import importlib

from gazeline.storage.config import layout
from gazeline.storage.params import set_params


def without_engines() -> None:
    """Call every stage of the workspace in the current folder but publishing."""
    params = set_params(layout.PARAMS, {})
    train = importlib.import_module("gazeline.training.jobs").train

    def run(name: str, *arguments: str) -> None:
        importlib.import_module(f"gazeline.pipeline.{name}").run(params, *arguments)

    for name in ("normalize", "split", "synthesize", "backbone"):
        run(name)
    for training in layout.trainings(params.split.folds):
        train(training, params)
    run("predict", layout.PRETRAIN)
    for name in ("predict", "calibrate", "train_pt", "transform"):
        for fold in params.split.folds:
            run(name, str(fold))
    run("evaluate")
