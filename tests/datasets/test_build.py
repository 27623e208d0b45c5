import shutil
from dataclasses import replace

import numpy as np
import pytest

from gazeline import files
from gazeline.datasets.build import build_store
from gazeline.datasets.catalogue import open_dataset
from gazeline.datasets.dataset import Request
from gazeline.errors import GazelineError


@pytest.fixture
def run(tmp_path):
    def run(folder, fails=None):
        """The store, and the people who were read for it."""
        dataset, read = open_dataset("mpiigaze", folder, Request()), []

        def watched(person):
            def reading():
                read.append(person.name)
                for number, item in enumerate(person.read()):
                    if person.name == fails and number == 3:
                        raise KeyboardInterrupt
                    yield item

            return replace(person, read=reading)

        dataset = replace(dataset, people=list(map(watched, dataset.people)))
        shutil.rmtree(tmp_path / "store", ignore_errors=True)  # as DVC does
        return build_store(dataset, Request(), tmp_path / "store", tmp_path / "shards"), sorted(
            read
        )

    return run


def test_only_new_or_changed_people_are_read_and_leavers_are_deleted(native_set, run, tmp_path):
    _, folder, _ = native_set("mpiigaze")
    people = folder / "Data/Normalized"
    (people / "p02").rename(tmp_path / "p02")
    assert run(folder)[1] == ["p00", "p01"]
    (tmp_path / "p02").rename(people / "p02")
    whole, read = run(folder)
    assert read == ["p02"]

    copy = shutil.copytree(folder, tmp_path / "moved", copy_function=shutil.copyfile)
    moved, read = run(copy)
    assert (moved.digest, read) == (whole.digest, [])
    shutil.copyfile(people / "p00/day01.mat", copy / "Data/Normalized/p01/day01.mat")
    shutil.rmtree(copy / "Data/Normalized/p02")
    assert run(copy)[1] == ["p01"]
    assert len(list(tmp_path.glob("shards/*/*.u8"))) == 2


def test_shards_that_another_version_of_a_reader_cut_are_not_reused(
    native_set, run, tmp_path, monkeypatch
):
    _, folder, _ = native_set("mpiigaze")
    package = tmp_path / "package"
    shutil.copytree(files.PACKAGE / "datasets", package / "datasets")
    monkeypatch.setattr(files, "PACKAGE", package)
    run(folder)
    assert run(folder)[1] == []
    (package / "datasets/readers/mpiigaze.py").write_text("# another version")
    assert run(folder)[1] == ["p00", "p01", "p02"]


def test_an_interrupted_run_goes_on_to_the_same_store(native_set, run, tmp_path):
    _, folder, truths = native_set("mpiigaze")
    wanted = run(folder)[0].digest
    shutil.rmtree(tmp_path / "shards")
    with pytest.raises(KeyboardInterrupt):
        run(folder, fails="p02")
    store, read = run(folder)
    assert (store.digest, read) == (wanted, ["p02"])
    assert store.patches(np.arange(len(truths))).any((1, 2)).all()


def test_too_little_disk_is_found_before_any_work(native_set, tmp_path):
    dataset = open_dataset("mpiigaze", native_set("mpiigaze")[1], Request())
    dataset = replace(dataset, people=[replace(dataset.people[0], count=10**13)])
    with pytest.raises(GazelineError, match=r"need about [\d.]+ GB more .* GB is free"):
        build_store(dataset, Request(), tmp_path / "store", tmp_path / "shards")
    assert not any((tmp_path / "shards").iterdir())
