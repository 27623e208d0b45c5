import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gazeline.errors import GazelineError
from gazeline.storage.store import Sample, Skipped, Source, Store, write_store

SOURCE = Source("test", True, "nobody", "MIT", "none")


def samples(count):
    for number in range(count):
        yaw_deg = None if number == 1 else number
        patch = np.full((64, 96), number, np.uint8)
        yield Sample(patch, f"p{number % 2}", str(number), "left", 0, yaw_deg)


def test_what_is_written_is_read(tmp_path):
    write_store(tmp_path, SOURCE, samples(6))
    store = Store(tmp_path)
    assert_array_equal(store.patches[:, 0, 0], range(6))
    assert_array_equal(store.rows_of(["p1"]), [1, 3, 5])
    assert_array_equal(store.gaze_deg[store.labelled(store.rows_of(["p1"]))], [[0, 3], [0, 5]])


def test_five_percent_may_be_skipped_and_no_more(tmp_path):
    skipped = Skipped("a.jpg", "broken", samples=2)
    assert write_store(tmp_path, SOURCE, [*samples(38), skipped]).skipped == [skipped]
    with pytest.raises(GazelineError, match=r"2 of 39 samples.*\n  a.jpg: broken"):
        write_store(tmp_path, SOURCE, [*samples(37), skipped])
