import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gazeline.errors import GazelineError
from gazeline.files import atomic_write
from gazeline.storage.tables.formats import write_table
from gazeline.storage.tables.logs import read_table


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out [1].PARQUET"])
def test_any_text_and_number_comes_back(tmp_path, rng, name):
    names = ["".join(rng.choice(list("=+-@',;\"\nab0é"), 4)).strip() or "a" for _ in range(500)]
    table = pl.DataFrame({"person": names, "yaw_deg": rng.uniform(-180, 180, 500)})
    write_table(table, tmp_path / name)
    assert_frame_equal(read_table(tmp_path / name), table, check_exact=True)


def test_a_truncated_parquet_file_is_named(tmp_path):
    path = tmp_path / "out.parquet"
    write_table(pl.DataFrame({"person": ["a"]}), path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(GazelineError, match="not a whole Parquet file"):
        read_table(path)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write(path):
        with atomic_write(path) as aside:
            aside.write_text("half")
            raise OSError("No space left on device")

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="No space"):
        write(path)
    with pytest.raises(GazelineError, match="cannot hold the column nested"):
        write_table(pl.DataFrame({"nested": [[1]]}), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize("module", ["parquet", "delimited"])
def test_stages_read_and_write_tables_without_the_other_formats(module):
    code = f"import sys, gazeline.storage.tables.{module}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert f"gazeline.storage.tables.{module}" in imported
    unwanted = ("openpyxl", "gazeline.storage.tables.trackers", "gazeline.geometry")
    assert [name for name in imported if name.startswith(unwanted)] == []
