import copy
import subprocess
import sys
from functools import partial

import pytest
from drawn_face import DrawnFaceFinder
from footage import DrawnIrisFinder, IrisFinder, write_model

from gazeline.cli.app import main
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.export import export_model


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """An ONNX file, with the folder that it was made from beside it as `model`."""
    folder = tmp_path_factory.mktemp("exported")
    export_model(write_model(folder / "model"), folder / "model.onnx")
    return folder / "model.onnx"


@pytest.fixture(scope="session")
def _loaded(exported):
    return DrawnIrisFinder(exported)


@pytest.fixture
def model(_loaded):
    """A model that reads the true gaze of drawn eyes. Each test may change its own copy."""
    return copy.copy(_loaded)


@pytest.fixture
def new_estimator(model):
    """`GazeEstimator` for drawn faces, with `model` given."""
    return partial(GazeEstimator, model, face_model=DrawnFaceFinder())


@pytest.fixture
def new_real_estimator(exported, face_model):
    """`GazeEstimator` for real faces, with its model given."""
    return partial(GazeEstimator, IrisFinder(exported))


@pytest.fixture
def gazeline(tmp_path, monkeypatch, capfd):
    """Run a command in this process and in `tmp_path`. It finds drawn faces, and no real ones."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gazeline.inference.estimator.Landmarker", lambda path: DrawnFaceFinder())

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["gazeline", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return subprocess.CompletedProcess(arguments, ending.value.code, *capfd.readouterr())

    return run
