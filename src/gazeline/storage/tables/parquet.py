"""Write Parquet files, in which stages pass their tables on."""

from pathlib import Path

import polars as pl

from gazeline.files import atomic_write

_STREAMED_GROUP_ROWS = 16_384  # a lazy table is written in groups, so that its size costs no memory


def write_parquet(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Write the whole file, or leave `path` as it was. Equal data frames give equal bytes."""
    try:
        with atomic_write(path) as partial:
            if isinstance(table, pl.LazyFrame):
                table.sink_parquet(partial, row_group_size=_STREAMED_GROUP_ROWS)
            else:
                table.rechunk().write_parquet(partial)  # chunks depend on the number of threads
    except pl.exceptions.ComputeError as error:  # polars reports a full disk in this way
        raise OSError(f"Cannot write in {path.parent}. Is the disk full? ({error})") from None
