from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gazeline.errors import GazelineError
from gazeline.storage.samples.sample import Sample, Skipped, Source
from gazeline.storage.samples.shards import write_store
from gazeline.storage.samples.store import Store

SOURCE = Source("test", True, "nobody", "MIT")


def samples(count):
    for number in range(count):
        yaw_deg = None if number == 1 else number
        patch = np.full((64, 96), number, np.uint8)
        yield Sample(patch, f"p{number % 2}", str(number), "left", 0, yaw_deg)


def test_what_is_written_is_read_in_any_order(tmp_path, rng):
    write_store(tmp_path, SOURCE, samples(6))
    store, rows = Store(tmp_path), rng.integers(6, size=20)
    assert_array_equal(store.patches(rows)[:, 0, 0], rows)
    assert store.table(rows, ["image"])["image"].to_pylist() == list(map(str, rows))
    assert_array_equal(store.rows_of(["p1"]), [1, 3, 5])
    assert_array_equal(store.gaze_deg[store.labelled(store.rows_of(["p1"]))], [[0, 3], [0, 5]])


def test_extra_sets_and_training_views_are_trained_on_and_never_scored(tmp_path):
    uses = ["train", None, "test", None]
    own = [replace(sample, only_for=use) for sample, use in zip(samples(4), uses, strict=True)]
    write_store(tmp_path / "own", SOURCE, own)
    write_store(tmp_path / "more", SOURCE, samples(3))
    store = Store(tmp_path / "own", [tmp_path / "more"])
    assert store.rows_of(["p0"]).tolist() == [2]
    assert store.training_rows(["p0"]).tolist() == [0, 4, 6]
    assert len(set(store.person_numbers(np.array([0, 2, 4, 6])))) == 2


def test_five_percent_may_be_skipped_and_no_more(tmp_path):
    skipped = Skipped("a.jpg", "broken", samples=2)
    write_store(tmp_path, SOURCE, [*samples(38), skipped])
    assert Store(tmp_path).skipped == [skipped]
    with pytest.raises(GazelineError, match=r"2 of 39 samples.*\n  a.jpg: broken"):
        write_store(tmp_path, SOURCE, [*samples(37), skipped])
