"""Write Parquet."""

from pathlib import Path

import polars as pl

from gazeline.files import atomic_write

_STREAMED_ROWS = 16_384


def write_parquet(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    with atomic_write(path) as aside:
        _write_parquet(table, aside)


def _write_parquet(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    try:
        if isinstance(table, pl.LazyFrame):
            table.sink_parquet(path, row_group_size=_STREAMED_ROWS)
        else:
            # Chunks depend on the thread count, and equal tables must give equal bytes.
            table.rechunk().write_parquet(path)
    except pl.exceptions.ComputeError as error:  # which is how polars reports a full disk here
        raise OSError(f"Cannot write in {path.parent}. Is the disk full? ({error})") from None
