import shutil

import pytest

from gazeline.errors import GazelineError
from gazeline.inference import tracing
from gazeline.inference.conversions import converted, discard_conversions
from gazeline.storage.card import CARD, WEIGHTS


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZELINE_MODEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(exported, tmp_path, cache):
    return shutil.copytree(exported.with_name("model"), tmp_path / "model")


@pytest.fixture
def traced(monkeypatch):
    """The folders that were traced. A quick stand-in for ONNX is the folder's own bytes."""
    folders = []

    def to_onnx(folder):
        folders.append(folder)
        return content_of(folder)

    monkeypatch.setattr(tracing, "to_onnx", to_onnx)
    return folders


def content_of(folder):
    return (folder / CARD).read_bytes() + (folder / WEIGHTS).read_bytes()


def change(path):
    path.write_bytes(path.read_bytes() + b" ")


def test_a_folder_is_converted_again_only_when_it_changes(folder, traced):
    for count, name in enumerate([CARD, WEIGHTS, CARD], start=1):
        change(folder / name)
        assert converted(folder) == converted(folder) == content_of(folder)
        assert len(traced) == count


def test_weights_that_are_damaged_later_are_still_refused(folder):
    converted(folder)
    change(folder / WEIGHTS)
    with pytest.raises(GazelineError, match="is damaged"):
        converted(folder)


def test_a_damaged_or_unusable_cache_costs_only_time(folder, cache, traced):
    converted(folder)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1])):
        entry.write_bytes(damaged)
        assert converted(folder) == content_of(folder)
        assert entry.read_bytes() == whole
    shutil.rmtree(cache)
    cache.write_text("no folder")
    assert converted(folder) == content_of(folder)


def test_a_model_that_is_replaced_during_its_conversion_is_not_kept(folder, cache, monkeypatch):
    monkeypatch.setattr(tracing, "to_onnx", lambda folder: change(folder / WEIGHTS) or b"newer")
    converted(folder)
    assert not cache.exists()


def test_few_are_kept_in_private_and_nothing_else_is_deleted(folder, cache, traced):
    cache.mkdir()
    (cache / "mine.onnx").touch()
    for _ in range(6):
        change(folder / CARD)
        converted(folder)
    assert [path.stat().st_mode & 0o777 for path in cache.glob("*.converted")] == [0o600] * 4
    discard_conversions()
    assert list(cache.iterdir()) == [cache / "mine.onnx"]
