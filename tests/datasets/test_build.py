import shutil
from dataclasses import replace

import grimp
import numpy as np
import pytest

from gazeline.datasets.build import build_store, shard_code
from gazeline.datasets.catalogue import open_dataset, reader_names
from gazeline.datasets.dataset import Request
from gazeline.errors import GazelineError
from gazeline.storage.samples.shards import write_shard


@pytest.fixture
def run(tmp_path):
    def run(folder, fails=None):
        """Return the store, and the people who were read for it."""
        dataset, read = open_dataset("mpiigaze", folder, Request()), []

        def watched(person):
            def reading():
                read.append(person.name)
                for number, item in enumerate(person.read()):
                    if person.name == fails and number == 3:
                        raise KeyboardInterrupt
                    yield item

            return replace(person, read=reading)

        dataset = replace(dataset, people=[watched(person) for person in dataset.people])
        shutil.rmtree(tmp_path / "store", ignore_errors=True)  # as DVC does
        store = build_store(dataset, Request(), tmp_path / "store", tmp_path / "shards")
        return store, sorted(read)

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


@pytest.fixture(scope="module")
def import_graph():
    return grimp.build_graph("gazeline", include_external_packages=True, cache_dir=None)


@pytest.mark.parametrize("name", reader_names())
def test_a_shards_key_covers_what_its_reader_and_writer_import_and_no_more(import_graph, name):
    reader = f"gazeline.datasets.readers.{name}"
    imported = {"gazeline.datasets.build"}
    for module in (reader, write_shard.__module__):
        imported |= {module, *import_graph.find_upstream_modules(module)}
    own = {module for module in imported if module.startswith("gazeline.")}
    assert set(shard_code(reader)) == own - {"gazeline.errors", "gazeline.progress"}
    assert imported.isdisjoint({"torch", "gazeline.storage.config.settings"})
    if name != "recordings":  # whose targets may be in a workbook
        assert imported.isdisjoint({"openpyxl", "xlsxwriter"})


def test_the_split_stage_imports_only_the_folds_of_this_package(import_graph):
    imported = import_graph.find_upstream_modules("gazeline.pipeline.split")
    ours = {module for module in imported if module.startswith("gazeline.datasets")}
    assert ours == {"gazeline.datasets.folds"}


def test_the_normalize_stage_imports_no_network(import_graph):
    imported = import_graph.find_upstream_modules("gazeline.pipeline.normalize")
    imported |= import_graph.find_upstream_modules("gazeline.datasets.readers", as_package=True)
    banned = ("torch", "gazeline.models", "gazeline.training")
    assert [module for module in imported if module.startswith(banned)] == []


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
