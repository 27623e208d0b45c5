"""The gaze table of a video. Its rows wait on disk, so that its length costs no memory."""

import os
import tempfile
from dataclasses import fields
from pathlib import Path

import polars as pl

from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.result import FaceGaze
from gazeline.media.video import Frame
from gazeline.storage.tables.columns import PIXELS, SCREEN, SCREEN_MM, named
from gazeline.storage.tables.formats import write_table

_PART_ROWS = 256
_TYPES: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(("person", "image", "note"), pl.String),
    **dict.fromkeys(("valid", "blink"), pl.Boolean),
    **dict.fromkeys(("frame", "track"), pl.Int64),
}
_FIELDS = [field.name for field in fields(FaceGaze) if field.name not in ("person", "eyes")]
_SCHEMA = {
    name: _TYPES.get(name, pl.Float64) for name in ("person", "image", "frame", "time_s", *_FIELDS)
}


class Rows:
    """Rows in an unnamed scratch file, which even a killed process cannot leave behind."""

    def __init__(self, folder: Path) -> None:
        self._scratch = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._loaded = pl.DataFrame(schema=_SCHEMA)
        self._waiting: list[tuple[object, ...]] = []

    def add(self, person: str, number: int, frame: Frame, face: FaceGaze) -> None:
        values = (getattr(face, name) for name in _FIELDS)
        self._waiting.append((person, frame.name, number, frame.time_s, *values))

    def spool(self) -> None:
        """Move the waiting rows to disk, if there are many. After an OSError they still wait."""
        if len(self._waiting) < _PART_ROWS:
            return
        size_bytes = self._scratch.seek(0, os.SEEK_END)
        try:
            self._waiting_table().write_csv(self._scratch, include_header=False)
        except OSError:
            self._scratch.truncate(size_bytes)
            raise
        self._waiting = []

    def move_to_memory(self) -> None:
        """Give the scratch file's space back to the disk."""
        self._loaded = self._spooled().collect()
        self.close()

    def close(self) -> None:
        self._scratch.close()

    def write(self, path: Path, estimator: GazeEstimator) -> None:
        """Write all rows, without the columns that `estimator` never fills."""
        table = pl.concat([self._spooled(), self._waiting_table().lazy()])
        if screen := estimator.screen:
            sizes = [*screen.size_px.tolist(), *screen.size_mm.tolist()]
            table = table.with_columns(**dict(zip(SCREEN + SCREEN_MM, sizes, strict=True)))
        else:
            table = table.drop(x for kind in ("", "sigma_", "raw_") for x in named(kind, PIXELS))
        if not (estimator.smooth or estimator.profile):
            table = table.drop(pl.selectors.starts_with("raw_"))
        write_table(table.with_columns(caveat=pl.lit(estimator.caveat, pl.String)), path)

    def _waiting_table(self) -> pl.DataFrame:
        return pl.DataFrame(self._waiting, _SCHEMA, orient="row")

    def _spooled(self) -> pl.LazyFrame:
        if self._scratch.closed or not self._scratch.seek(0, os.SEEK_END):
            return self._loaded.lazy()
        self._scratch.seek(0)
        return pl.scan_csv(self._scratch, has_header=False, schema=_SCHEMA)
