"""Turn a gaze table into arrays, and give them person by person."""

import copy
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.storage.samples.rows import Rows
from gazeline.storage.tables.columns import (
    FRAME,
    PIXELS,
    SCREEN,
    Quantities,
    named,
    quantities_in,
    unit_of,
)

type Flags = NDArray[np.bool_]
type Codes = NDArray[np.integer]
# "screen" is a share of the size of each row's own screen.
type Unit = Literal["deg", "px", "screen"]

EYES = {None: 0, "left": 1, "right": 2}
EYE_SIGNS = np.array([0.0, 1.0, -1.0])  # for the codes in `EYES`
HAS_PROFILE = "has a profile"  # a column of our own, which marks points that are calibrated


@dataclass(frozen=True)
class Samples:
    """These are N rows of a gaze table, in order. A missing value is NaN.

    A point is (pitch, yaw) in degrees, or (x, y) on the screen.
    """

    points: Floats  # (N, 2) predictions
    truth: Floats  # (N, 2)
    sigma: Floats  # (N, 2)
    sides: Floats  # (N, 2, 2): the two eyes of a row that is their mean; otherwise (N, 0, 2)
    time_s: Floats
    eye: Codes  # values of `EYES`
    session: Codes
    frame: Codes  # the two eyes of one moment have the same code
    valid: Flags  # the table does not mark the row invalid
    usable: Flags  # it is valid, and has a prediction
    has_profile: Flags  # a personal profile has calibrated it already
    fits: Flags  # the correction may be fitted on the row
    calibrates: Flags  # it is a calibration row

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice | Rows) -> Self:
        return type(self)(*(_take(values, rows) for values in vars(self).values()))

    @property
    def eye_session(self) -> Codes:
        """Return a code for each eye in each session. Modulo `len(EYES)`, it is the eye."""
        return len(EYES) * self.session + self.eye


class GazeLog:
    """A gaze log holds a table's samples. Index it with a name to get that person's."""

    def __init__(
        self, table: pl.DataFrame, quantities: Quantities, fits: pl.Expr | None, *, by_screen: bool
    ) -> None:
        """Read the pair of columns `quantities`, with their truth and sigma.

        `fits` selects the rows that corrections may be fitted on, and None selects all. With
        `by_screen`, pixels become shares of each row's screen, so that screens may differ.
        """
        self.quantities = quantities
        self.unit: Unit = "screen" if by_screen else unit_of(quantities)
        # Points in `unit`, times this (N, 2) scale, are in the table's units.
        self.scale = _screen_sizes_px(table) if by_screen else np.broadcast_to(1.0, (len(table), 2))
        self.samples = _read_samples(table, quantities, fits, self.scale)
        self._rows = _rows_by_name(table["person"])

    def __getitem__(self, person: str) -> Samples:
        return self.samples[self.rows_of(person)]

    @property
    def people(self) -> list[str]:
        """Return the people's names, sorted."""
        return sorted(self._rows)

    @property
    def people_in_order(self) -> list[str]:
        """Return the people's names, in the order in which the table first has them."""
        return list(self._rows)

    def rows_of(self, person: str) -> slice | Rows:
        """Return a person's rows: as a slice if they are adjacent, since a slice copies nothing."""
        rows = self._rows[person].to_numpy()
        first, last = int(rows[0]), int(rows[-1])
        if last - first + 1 == len(rows):
            return slice(first, last + 1)
        return rows

    def batches_of(self, person: str, size: int) -> list[slice | Rows]:
        """Return a person's rows in order, in batches of at most `size`."""
        rows = self.rows_of(person)
        if isinstance(rows, slice):
            starts = range(rows.start, rows.stop, size)
            return [slice(start, min(start + size, rows.stop)) for start in starts]
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def regrouped(self, names: pl.Series) -> Self:
        """Return the same samples, with `names` in place of the column `person`."""
        other = copy.copy(self)
        other._rows = _rows_by_name(names)
        return other


def has_screens(table: pl.DataFrame, quantities: Quantities) -> bool:
    """Return whether `quantities` are pixels, and the table has columns for the screen's size."""
    return quantities == PIXELS and set(SCREEN) <= set(table.columns)


def in_time_order(table: pl.DataFrame) -> pl.DataFrame:
    """Sort each person's frames by time or, if any time is missing, shuffle them.

    The given order will not do, because a dataset's file names can spell out the truth.
    """
    if not table["time_s"].has_nulls():
        return table.sort("person", "session", "time_s", maintain_order=True)
    # A hash gives a person the same order in every table that has them.
    return table.sort("person", pl.struct(FRAME).hash(), maintain_order=True)


def group_rows(keys: Codes) -> list[Rows]:
    """Return the rows of each key, in their order."""
    if len(keys) == 1:  # a stream asks this for every sample, so skip the sort
        return [np.zeros(1, np.intp)]
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def take_rows(values: NDArray[Any], rows: Codes) -> NDArray[Any]:
    """Return `values[rows]` with each column contiguous, which makes sums many times faster."""
    return np.asarray(values.T.take(rows, axis=-1).T)


def _rows_by_name(names: pl.Series) -> dict[str, pl.Series]:
    rows = (
        names.to_frame("name").with_row_index().group_by("name", maintain_order=True).agg("index")
    )
    return dict(zip(rows["name"], rows["index"], strict=True))


def _screen_sizes_px(table: pl.DataFrame) -> Floats:
    lacks_size = pl.any_horizontal(pl.col(SCREEN).is_null()) & pl.col(PIXELS[0]).is_not_null()
    if PIXELS[0] in table.columns and table.select(lacks_size.any()).item():
        raise GazelineError(f"Some rows lack {' or '.join(SCREEN)}. Give --screen for them.")
    return table.select(SCREEN).to_numpy()


def _read_samples(
    table: pl.DataFrame, quantities: Quantities, fits: pl.Expr | None, scale: Floats
) -> Samples:
    # An absent column is a broadcast value, which takes no memory however long the table is.
    def pairs(prefix: str) -> Floats:
        if quantities not in quantities_in(table.columns, prefix):
            return np.broadcast_to(np.nan, scale.shape)
        values = table.select(named(prefix, quantities)).to_numpy()
        return np.asarray(np.divide(values, scale, order="F"))

    def column(name: str, values: pl.Expr, default: object) -> NDArray[Any]:
        if name not in table.columns:
            return np.broadcast_to(np.array(default), len(table))
        return table.select(values.fill_null(default)).to_series().to_numpy()

    points = pairs("")
    sides = np.empty((len(table), 0, 2))
    if quantities in quantities_in(table.columns, "left_", "right_"):
        sides = np.stack([pairs("left_"), pairs("right_")], 1)
    eye = pl.col("eye").replace_strict(["left", "right"], [1, 2], default=0, return_dtype=pl.Int8)
    session = pl.col("session").cast(pl.String).rank("dense").cast(pl.Int32)
    calibrates = column("calibration", pl.col("calibration"), False)
    valid = column("valid", pl.col("valid"), True)
    has_profile = column(HAS_PROFILE, pl.col(HAS_PROFILE), False)
    may_fit = ~calibrates & ~has_profile
    if fits is not None:  # such rows show what bias a profile has left, and so are still used
        may_fit = ~calibrates & table.select(fits.fill_null(False)).to_series().to_numpy()
        has_profile = np.broadcast_to(False, len(table))
    return Samples(
        points=points,
        truth=pairs("true_"),
        sigma=pairs("sigma_"),
        sides=sides,
        time_s=column("time_s", pl.col("time_s"), np.nan),
        eye=column("eye", eye, 0).astype(np.int8),
        session=column("session", session, 0).astype(np.int32),
        frame=_frame_codes(table),
        valid=valid,
        usable=np.isfinite(points).all(1) & valid,
        has_profile=has_profile,
        fits=may_fit,
        calibrates=calibrates,
    )


def _frame_codes(table: pl.DataFrame) -> Codes:
    """Give the same code to the rows of one frame."""
    moment = [name for name in ("image", "time_s") if name in table.columns]
    if "eye" not in table.columns or not moment or table.is_empty():
        return np.arange(len(table), dtype=np.int32)
    keys = pl.struct(pl.col("^(person|session|image|time_s)$"))
    has_moment = pl.any_horizontal(pl.col(moment).is_not_null())
    own_row = pl.int_range(pl.len(), dtype=pl.UInt64)
    frames = table.select(frame=pl.when(has_moment).then(keys.hash()).otherwise(own_row), eye="eye")
    # Times start again in each trial of some logs, and a frame has each eye once.
    if frames.select(pl.struct("frame", "eye").hash().n_unique()).item() < len(frames):
        repeat = pl.col("frame").cum_count().over("frame", "eye")
        frames = frames.with_columns(frame=pl.struct("frame", repeat=repeat).hash())
    codes = frames["frame"].rle_id()
    if frames["frame"].n_unique() <= codes[-1]:  # some frame's rows are not adjacent
        codes = frames["frame"].rank("dense")
    return codes.to_numpy()


def _take(values: NDArray[Any], rows: slice | Rows) -> NDArray[Any]:
    """Index the rows, and keep an absent column as a broadcast value."""
    if isinstance(rows, slice):
        return values[rows]
    if len(values) > 0 and values.strides[0] == 0:
        return np.broadcast_to(values[0], (len(rows), *values.shape[1:]))
    return take_rows(values, rows)
