"""Rebuilding a run that started from a model. tests/pipeline rebuilds whole runs."""

import shutil
from pathlib import Path

from dvc.repo import Repo
from support import ROOT, predictions_that_err

from gazeline.orchestration.dvc_stages import reproduce_stage
from gazeline.pipeline import backbone, normalize
from gazeline.storage.card import SHIPPED
from gazeline.storage.config import layout
from gazeline.storage.params import set_params
from gazeline.upkeep.record import recorded_names, write_record
from gazeline.upkeep.reproduce import _restore_conditions


def test_a_run_is_rebuilt_from_its_start_even_when_that_model_is_gone(tiny, tmp_path, monkeypatch):
    shutil.copyfile(ROOT / "dvc.yaml", "dvc.yaml")
    shutil.copytree(ROOT / "stages", "stages")
    shutil.copytree(SHIPPED, "last_year")
    layout.FORGOTTEN.touch()
    params = set_params(layout.PARAMS, {"model.initial_weights": "last_year"})
    for stage in (normalize, backbone):
        stage.run(params)
    started_from = layout.BACKBONE.read_bytes()
    write_record(Path("record"), params, predictions_that_err(1))
    shutil.rmtree("last_year")

    again = tmp_path / "again"
    shutil.unpack_archive("record/workspace.zip", again)
    _restore_conditions(again, tmp_path, recorded_names(Path("record")))
    monkeypatch.chdir(again)
    Repo.init(no_scm=True).close()
    layout.WORK.mkdir()
    layout.LINKED.touch()
    assert not layout.BACKBONE.exists()
    reproduce_stage("backbone")
    assert layout.BACKBONE.read_bytes() == started_from
