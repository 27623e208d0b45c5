"""The gaze table of a video. Its rows wait on disk, so that its length costs no memory."""

from dataclasses import fields
from pathlib import Path

import polars as pl

from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.result import FaceGaze
from gazeline.inference.video import Frame
from gazeline.storage.columns import PIXELS, SCREEN, SCREEN_MM, named
from gazeline.storage.tables import write_table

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
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._parts: list[Path] = []
        self._waiting: list[tuple[object, ...]] = []

    def add(self, person: str, number: int, frame: Frame, face: FaceGaze) -> None:
        values = (getattr(face, name) for name in _FIELDS)
        self._waiting.append((person, frame.name, number, frame.time_s, *values))
        if len(self._waiting) >= _PART_ROWS:
            self._flush()

    def write(self, path: Path, estimator: GazeEstimator) -> None:
        """Without the columns that `estimator` never fills."""
        self._flush()
        table = pl.scan_ipc(self._parts, glob=False)
        if screen := estimator.screen:
            sizes = [*screen.size_px.tolist(), *screen.size_mm.tolist()]
            table = table.with_columns(**dict(zip(SCREEN + SCREEN_MM, sizes, strict=True)))
        else:
            table = table.drop(x for kind in ("", "sigma_", "raw_") for x in named(kind, PIXELS))
        if not (estimator.smooth or estimator.profile):
            table = table.drop(pl.selectors.starts_with("raw_"))
        write_table(table.with_columns(caveat=pl.lit(estimator.caveat, pl.String)), path)

    def _flush(self) -> None:
        part = self._scratch / f"{len(self._parts)}.arrow"
        pl.DataFrame(self._waiting, _SCHEMA, orient="row").write_ipc(part)
        self._parts, self._waiting = [*self._parts, part], []
