import contextlib
import shutil

import pytest
from support import ROOT, TINY

from gazeline.pipeline import normalize, split, synthesize
from gazeline.storage.config import layout
from gazeline.storage.params import set_params
from gazeline.training.jobs import train


@pytest.fixture(scope="session")
def _trained_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with contextlib.chdir(folder):
        params = set_params(shutil.copyfile(ROOT / layout.PARAMS, layout.PARAMS), TINY)
        for stage in (normalize, split, synthesize):
            stage.run(params)
        for name in ("pretrain", "0"):
            train(name, params)
    return folder, params


@pytest.fixture
def trained(_trained_once, tmp_path, monkeypatch):
    """Tiny params, in a copy of a workspace in which pretraining and fold 0 have run."""
    folder, params = _trained_once
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "workspace"))
    return params
