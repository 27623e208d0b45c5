"""Stages that gazeline reproduces leave what `dvc repro` would have left."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from dvc.repo import Repo
from support import command

from gazeline.errors import TransientError
from gazeline.orchestration.dvc_stages import (
    Pipeline,
    is_up_to_date,
    open_repository,
    reproduce_stage,
)
from gazeline.orchestration.reaper import search_path

PARAMS = f"rate: 1e-5\nmodel: {{name: 'mine:Net', folds: [0, 1], path: '{'größe 7/' * 30}'}}\n"
PIPELINE = """
stages:
  copy:
    foreach: [0, 1]
    do:
      cmd: python3 stages/copy_input.py ${item}
      params: [rate, model]
      deps: [input.txt]
      outs: ["${item}.txt"]
  uncached:
    cmd: python3 stages/copy_input.py face
    deps: [input.txt]
    outs: [face.txt: {cache: false}]
  mine:
    cmd: cat 0.txt 1.txt > both.txt
    deps: [0.txt, 1.txt]
    outs: [both.txt]
"""
COPY = """
import sys, time
from pathlib import Path
Path(f"{sys.argv[1]}.txt").write_text(sys.argv[1] + Path("input.txt").read_text())
"""
WAIT_FOR_BOTH = """
deadline_s = time.monotonic() + 120
while not (Path("0.txt").exists() and Path("1.txt").exists()):
    assert time.monotonic() < deadline_s
    time.sleep(0.05)
"""
SCRIPT = Path("stages/copy_input.py")


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", search_path())
    (tmp_path / "ws/stages").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "ws")
    Repo.init(no_scm=True).close()
    files = {"dvc.yaml": PIPELINE, "params.yaml": PARAMS, "input.txt": "first", SCRIPT: COPY}
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")


def records(folder):
    """The lock file, and the contents of the cache and the run cache."""
    files = [folder / "dvc.lock", *(folder / ".dvc/cache").rglob("*")]
    return {path.relative_to(folder): path.read_bytes() for path in files if path.is_file()}


def test_the_lock_file_and_the_cache_get_the_bytes_that_dvc_gives_them(tmp_path):
    plain = shutil.copytree(Path.cwd(), tmp_path / "plain")
    for text in ("first", "second, which replaces every entry"):
        for folder in (Path(), plain):
            (folder / "input.txt").write_text(text)
        with open_repository() as repository:
            pipeline = Pipeline(repository)
            for stage in pipeline.graph:
                pipeline.reproduce(stage)
        command(plain, "dvc", "repro", "--single-item", *pipeline.graph)
        assert records(Path()) == records(plain)


def test_what_another_process_records_between_two_stages_is_kept():
    with open_repository() as repository:
        pipeline = Pipeline(repository)
        pipeline.reproduce("copy@0")
        command(".", "dvc", "repro", "copy@1", "uncached")
        pipeline.reproduce("mine")
    assert is_up_to_date()


def test_two_threads_run_their_stages_at_once_and_both_are_recorded():
    SCRIPT.write_text(COPY + WAIT_FOR_BOTH)
    with open_repository() as repository, ThreadPoolExecutor(2) as threads:
        pipeline = Pipeline(repository)
        for stages in (["copy@0", "copy@1"], ["uncached", "mine"]):
            list(threads.map(pipeline.reproduce, stages))
    assert is_up_to_date()


def test_a_result_whose_input_changed_under_it_is_neither_recorded_nor_cached():
    SCRIPT.write_text(COPY + 'Path("input.txt").write_text("second")')
    with pytest.raises(TransientError, match=r"input\.txt changed while copy@0"):
        reproduce_stage("copy@0")
    assert records(Path()) == {}
    SCRIPT.write_text(COPY)
    reproduce_stage("copy@0")
    assert Path("0.txt").read_text() == "0second"
