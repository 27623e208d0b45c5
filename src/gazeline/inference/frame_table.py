"""This module collects the gaze table of a video, a camera or pictures, frame by frame."""

import os
import tempfile
from dataclasses import fields
from pathlib import Path

import polars as pl

from gazeline.geometry.screen import Screen
from gazeline.inference.face_gaze import FaceGaze
from gazeline.media.video import Frame
from gazeline.storage.tables.columns import PIXELS, SCREEN, SCREEN_MM, named

_MAX_BUFFERED_ROWS = 256

_FACE_COLUMNS = [field.name for field in fields(FaceGaze) if field.name not in ("person", "eyes")]
_SCHEMA: dict[str, type[pl.DataType]] = {
    "person": pl.String,
    "image": pl.String,
    "frame": pl.Int64,
    "time_s": pl.Float64,
    **dict.fromkeys(_FACE_COLUMNS, pl.Float64),
    # These keep the places that the line above gave them.
    "track": pl.Int64,
    "valid": pl.Boolean,
    "note": pl.String,
    "blink": pl.Boolean,
    "calibrated": pl.Boolean,
}


# A table has these columns only if it has a screen, and only if it is calibrated or smoothed.
SCREEN_COLUMNS = [*PIXELS, *named("sigma_", PIXELS), *named("raw_", PIXELS), *SCREEN, *SCREEN_MM]
RAW_COLUMNS = [*named("raw_"), *named("raw_", PIXELS), "calibrated"]


class FrameTable:
    """This table keeps its rows on disk, so that a video's length costs no memory.

    They wait in an unnamed file in `folder`, which even a killed process cannot leave behind.
    """

    def __init__(self, folder: Path) -> None:
        self._scratch = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._in_memory = pl.DataFrame(schema=_SCHEMA)  # filled only by `move_to_memory`
        self._buffer: list[tuple[object, ...]] = []

    def add(self, person: str, frame_number: int, frame: Frame, face: FaceGaze) -> None:
        """Add the row of one face in one frame."""
        values = [getattr(face, name) for name in _FACE_COLUMNS]
        self._buffer.append((person, frame.name, frame_number, frame.time_s, *values))

    def flush_if_full(self) -> None:
        """Move a full buffer of rows to disk. After an OSError, they are still in the buffer."""
        if len(self._buffer) < _MAX_BUFFERED_ROWS:
            return
        size_bytes = self._scratch.seek(0, os.SEEK_END)
        try:
            self._buffered_rows().write_csv(self._scratch, include_header=False)
        except OSError:
            self._scratch.truncate(size_bytes)
            raise
        self._buffer = []

    def move_to_memory(self) -> None:
        """Give the scratch file's space back to the disk."""
        self._in_memory = self._flushed_rows().collect()
        self.close()

    def rows(self, screen: Screen | None, caveat: str | None) -> pl.LazyFrame:
        """Return all rows, with the screen's size and the caveat in each."""
        table = pl.concat([self._flushed_rows(), self._buffered_rows().lazy()])
        sizes = [*screen.size_px.tolist(), *screen.size_mm.tolist()] if screen else [None] * 4
        for name, size in zip(SCREEN + SCREEN_MM, sizes, strict=True):
            table = table.with_columns(pl.lit(size, pl.Float64).alias(name))
        return table.with_columns(caveat=pl.lit(caveat, pl.String))

    def close(self) -> None:
        """Discard the scratch file."""
        self._scratch.close()

    def _buffered_rows(self) -> pl.DataFrame:
        return pl.DataFrame(self._buffer, _SCHEMA, orient="row")

    def _flushed_rows(self) -> pl.LazyFrame:
        if self._scratch.closed or self._scratch.seek(0, os.SEEK_END) == 0:
            return self._in_memory.lazy()
        self._scratch.seek(0)
        return pl.scan_csv(self._scratch, has_header=False, schema=_SCHEMA)
