"""A gaze table as arrays, person by person."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.refinement.field import Unit
from gazeline.storage.samples.store import Rows
from gazeline.storage.tables.columns import (
    FRAME,
    PIXELS,
    SCREEN,
    Quantities,
    named,
    quantities_in,
    unit_of,
)

Flags = NDArray[np.bool_]
Codes = NDArray[np.integer]

EYES = {None: 0, "left": 1, "right": 2}
EYE_SIGNS = np.array([0.0, 1.0, -1.0])


@dataclass(frozen=True)
class Samples:
    """N rows of one person, in order. What is missing is NaN."""

    points: Floats  # (N, 2)
    truth: Floats  # (N, 2)
    sigma: Floats  # (N, 2)
    sides: Floats  # (N, 2, 2): the two eyes of a row that is their mean; otherwise (N, 0, 2)
    time_s: Floats
    eye: Codes  # from `EYES`
    session: Codes
    frame: Codes  # shared by the eyes of one moment
    usable: Flags  # has a prediction, which the table does not mark invalid
    fits: Flags  # may shape the correction
    calibrates: Flags

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice | Rows) -> Self:
        return type(self)(*(_take(values, rows) for values in vars(self).values()))

    @property
    def cell(self) -> Codes:
        """A code for each eye in each session."""
        return len(EYES) * self.session + self.eye


class GazeLog:
    """The people of a table, in order of their names.

    With `by_screen`, pixels become shares of each row's screen, so that screens may differ.
    """

    def __init__(
        self, table: pl.DataFrame, quantities: Quantities, fits: pl.Expr | None, *, by_screen: bool
    ) -> None:
        self.quantities = quantities
        self.unit: Unit = "screen" if by_screen else unit_of(quantities)
        self.scale = np.broadcast_to(1.0, (len(table), 2))
        if by_screen:
            self.scale = table.select(SCREEN).to_numpy()
            lacks = pl.any_horizontal(pl.col(SCREEN).is_null()) & pl.col(PIXELS[0]).is_not_null()
            if PIXELS[0] in table.columns and table.select(lacks.any()).item():
                raise GazelineError(
                    f"Some rows lack {' or '.join(SCREEN)}. Give --screen for them."
                )
        self.samples = _samples(table, quantities, fits, self.scale)
        self._rows = _rows_by_name(table["person"])

    def regrouped(self, names: pl.Series) -> Self:
        """The same rows, with `names` for their people."""
        other = copy.copy(self)
        other._rows = _rows_by_name(names)
        return other

    @property
    def people(self) -> list[str]:
        return list(self._rows)

    def rows_of(self, person: str) -> slice | Rows:
        rows = self._rows[person].to_numpy()
        together = rows[-1] - rows[0] + 1 == len(rows)
        return (
            slice(int(rows[0]), int(rows[-1]) + 1) if together else rows
        )  # a slice copies nothing

    def batches_of(self, person: str, size: int) -> list[slice | Rows]:
        rows = self.rows_of(person)
        if isinstance(rows, slice):
            return [
                slice(at, min(at + size, rows.stop)) for at in range(rows.start, rows.stop, size)
            ]
        return [rows[at : at + size] for at in range(0, len(rows), size)]

    def __getitem__(self, person: str) -> Samples:
        return self.samples[self.rows_of(person)]


def _rows_by_name(names: pl.Series) -> dict[str, pl.Series]:
    rows = names.to_frame("name").with_row_index().group_by("name").agg("index").sort("name")
    return dict(zip(rows["name"], rows["index"], strict=True))


def has_screens(table: pl.DataFrame, quantities: Quantities) -> bool:
    return quantities == PIXELS and set(SCREEN) <= set(table.columns)


def _samples(
    table: pl.DataFrame, quantities: Quantities, fits: pl.Expr | None, scale: Floats
) -> Samples:
    def pairs(prefix: str) -> Floats:
        if quantities not in quantities_in(table.columns, prefix):
            return np.broadcast_to(np.nan, scale.shape)
        return np.asarray(table.select(named(prefix, quantities)).to_numpy() / scale)

    def column(name: str, values: pl.Expr, otherwise: object) -> NDArray[Any]:
        if name not in table.columns:
            return np.broadcast_to(np.array(otherwise), len(table))
        return table.select(values.fill_null(otherwise)).to_series().to_numpy()

    points, sides = pairs(""), np.empty((len(table), 0, 2))
    if quantities in quantities_in(table.columns, "left_", "right_"):
        sides = np.stack([pairs("left_"), pairs("right_")], 1)
    eye = pl.col("eye").replace_strict(["left", "right"], [1, 2], default=0, return_dtype=pl.Int8)
    session = pl.col("session").cast(pl.String).rank("dense").cast(pl.Int32)
    calibrates = column("calibration", pl.col("calibration"), False)
    return Samples(
        points=points,
        truth=pairs("true_"),
        sigma=pairs("sigma_"),
        sides=sides,
        time_s=column("time_s", pl.col("time_s"), np.nan),
        eye=column("eye", eye, 0).astype(np.int8),
        session=column("session", session, 0).astype(np.int32),
        frame=_frames(table),
        usable=np.isfinite(points).all(1) & column("valid", pl.col("valid"), True),
        fits=~calibrates & (fits is None or column("person", fits, False)),
        calibrates=calibrates,
    )


def _frames(table: pl.DataFrame) -> Codes:
    moment = [name for name in ("image", "time_s") if name in table.columns]
    if "eye" not in table.columns or not moment:
        return np.arange(len(table), dtype=np.int32)
    known = pl.any_horizontal(pl.col(moment).is_not_null())
    keys = pl.struct(pl.col("^(person|session|image|time_s)$"))
    frames = table.select(frame=keys.hash(), eye="eye", known=known).with_row_index()
    # Times start again in each trial of some logs, and a frame has each eye once.
    frames = frames.with_columns(turn=pl.int_range(pl.len()).over("frame", "eye"))
    first = pl.when("known").then(pl.col("index").min().over("frame", "turn")).otherwise("index")
    return frames.select(first).to_series().to_numpy()


def _take(values: NDArray[Any], rows: slice | Rows) -> NDArray[Any]:
    if isinstance(rows, slice) or values.strides[0] or not len(values):
        return values[rows]
    return np.broadcast_to(values[0], (len(rows), *values.shape[1:]))  # a column that is absent


def in_time_order(table: pl.DataFrame) -> pl.DataFrame:
    """A dataset's frames in order or, without times, shuffled: names can spell out the truth."""
    if not table["time_s"].has_nulls():
        return table.sort("person", "session", "time_s", maintain_order=True)
    # By a hash, so that a person's order is the same in every table that has them.
    return table.sort("person", pl.struct(FRAME).hash(), maintain_order=True)
