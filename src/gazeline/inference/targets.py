"""The table of what a person was asked to look at, and when."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.storage.tables import cells
from gazeline.storage.tables.columns import PIXELS, named
from gazeline.storage.tables.formats import read_cells

MIN_PLACES = 4
MAX_TARGETS = 1000

_MIN_DURATION_S, _SETTLING_S = 0.3, 0.5
_OTHER_NAMES = {"start_s": "time_s"} | {
    other: name
    for prefix in ("true_", "target_")
    for other, name in zip(named(prefix, PIXELS), PIXELS, strict=True)
}


@dataclass(frozen=True)
class Target:
    point_px: tuple[float, float]
    start_s: float
    end_s: float

    @property
    def settled_s(self) -> float:
        """Eyes take a moment to get there."""
        return self.start_s + min(_SETTLING_S, (self.end_s - self.start_s) / 2)


def read_targets(path: Path, screen_px: tuple[float, float]) -> list[Target]:
    """In order of time. Rows that repeat a point without a pause are one target."""
    table = read_cells(path, ["time_s", *PIXELS, *_OTHER_NAMES])
    names = {name: cells.tidy(name) for name in table.columns}
    table = cells.rename_once(table, {a: _OTHER_NAMES.get(b, b) for a, b in names.items()}, path)
    cells.require_columns(table, ["time_s", *PIXELS], path)
    cells.require_plain(table, ["time_s", "end_s", *PIXELS], path)
    table = cells.with_numbers(table, ["time_s", "end_s", *PIXELS], path)
    cells.require_filled(table, ["time_s", *PIXELS], path)
    for name, side_px in zip(PIXELS, screen_px, strict=True):
        why = f"is not from 0 to {side_px:g}; give pixels from the screen's top left"
        cells.refuse(table, ~pl.col(name).is_between(0, side_px), name, why, path)
    if table.select(PIXELS).to_numpy().max() <= 1:
        raise GazelineError(
            f"No target in {path} is past 1, as in shares of the screen. Give pixels."
        )
    table = _with_ends(table, path)
    places = table.select(PIXELS).n_unique()
    if places < MIN_PLACES or len(table) > MAX_TARGETS:
        raise GazelineError(
            f"{path} has {len(table)} targets at {places} places. It needs {MIN_PLACES} places, "
            f"or better nine, and may have {MAX_TARGETS} targets."
        )
    rows = table.select(*PIXELS, "time_s", "end_s").iter_rows()
    return [Target((x_px, y_px), start_s, end_s) for x_px, y_px, start_s, end_s in rows]


def _with_ends(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    start, end = pl.col("time_s"), pl.col("end_s")
    table = table.unique(pl.col("^(time_s|end_s|x_px|y_px)$"), maintain_order=True).sort(start)
    # With no end, a target stays until the next, and the last as long as the others.
    table = table.with_columns(
        end_s=pl.coalesce(pl.col("^end_s$"), start.shift(-1), start + start.diff().median())
    )
    overlaps = (start < end.shift() - 1e-3) | (start == start.shift())
    cells.refuse(table, overlaps, "time_s", "is while another target is shown", path)
    is_new = (pl.struct(PIXELS) != pl.struct(PIXELS).shift()) | (start > end.shift())
    table = table.group_by(is_new.fill_null(True).cum_sum().alias("run"), maintain_order=True).agg(
        pl.col(cells.ROW, *PIXELS, "time_s").first(), end.last()
    )
    why = f"starts a target of under {_MIN_DURATION_S} s; each must stand still for longer"
    cells.refuse(table, end - start < _MIN_DURATION_S, "time_s", why, path)
    return table
