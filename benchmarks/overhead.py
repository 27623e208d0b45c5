"""What DVC, Prefect and MLflow add to a five-fold run, whose own work is kept tiny."""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from gazeline.storage.config import layout
from gazeline.storage.params import set_params
from gazeline.workspace.create import init_workspace

_SMALL = {
    "normalize.demo_people": 10,
    "normalize.demo_frames": 20,
    "split.folds": 5,
    "synthesize.count": 200,
    "model.width": 4,
    "pretrain.epochs": 2,
    "train.epochs": 2,
    "train_pt.steps": 5,
}


def without_engines() -> None:
    """Every stage but publishing, as function calls in this process."""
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


def command_s(*arguments: str) -> float:
    started_s = time.perf_counter()
    subprocess.run(arguments, check=True, capture_output=True)
    return time.perf_counter() - started_s


def main() -> None:
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("plain", "whole"):
            init_workspace(Path(scratch, name))
            set_params(Path(scratch, name, layout.PARAMS), _SMALL)
        with chdir(Path(scratch, "plain")):
            started_s = time.perf_counter()
            without_engines()
            plain_s = time.perf_counter() - started_s
        with chdir(Path(scratch, "whole")):
            whole_s, again_s = (command_s("gazeline", "run") for _ in range(2))
            repro_s = command_s("dvc", "repro")
    print(f"in one process: {plain_s:.0f} s; gazeline run: {whole_s - plain_s:.0f} s more")
    print(f"with nothing to do: gazeline run {again_s:.0f} s, dvc repro {repro_s:.1f} s")


if __name__ == "__main__":
    main()
