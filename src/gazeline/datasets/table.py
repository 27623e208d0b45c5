"""A user's own eye crops, listed in `samples.csv`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from gazeline.datasets.images import UnusableError, read_grey, require_folder
from gazeline.errors import GazelineError
from gazeline.geometry.patch import PX_PER_MM, WIDTH_PX, Crop, cut_patch
from gazeline.progress import track
from gazeline.storage import cells
from gazeline.storage.delimited import read_delimited
from gazeline.storage.store import Sample, Skipped, Source

SOURCE = Source(
    name="table",
    synthetic=False,
    credit="the user's own eye crops",
    licence="that of the user's data",
    label_convention="as given, in the crop's frame",
)

_REQUIRED = ["image", "person", "eye"]
_TRUTH = ["true_pitch_deg", "true_yaw_deg"]


def read(folder: Path) -> Iterator[Sample | Skipped]:
    """Check `samples.csv` now, and cut its images as they are asked for."""
    require_folder(folder)
    table = _read_samples(folder / "samples.csv")
    return (_sample(folder, row) for row in track(table.rows(named=True), "cutting eyes"))


def _read_samples(path: Path) -> pl.DataFrame:
    if not path.is_file():
        raise GazelineError(
            f"{path} is missing. List the crops there, under {', '.join(_REQUIRED + _TRUTH)}."
        )
    table = read_delimited(path, key="image")
    has_truth = any(name in table.columns for name in _TRUTH)
    cells.require_columns(table, _REQUIRED + _TRUTH if has_truth else _REQUIRED, path)
    cells.require_filled(table, _REQUIRED, path)
    table = cells.with_numbers(
        table, [*_TRUTH, "head_pitch_deg", "head_yaw_deg", "time_s", "px_per_mm"], path
    )
    table = cells.with_eye_sides(table, path)

    # DVC watches the folder alone, so it would miss a change to an image elsewhere.
    root = path.parent.absolute()
    inner = [os.path.relpath(root / name.replace("\\", "/"), root) for name in table["image"]]
    outside = pl.lit(pl.Series(inner)).str.starts_with("../")
    cells.refuse(table, outside, "image", f"is outside {path.parent}; move it there", path)
    table = table.with_columns(image=pl.Series(inner))

    if has_truth and _look_like_radians(table.select(_TRUTH).drop_nulls().unique()):
        raise GazelineError(f"No label in {path} is past ±1.6, as in radians. Give degrees.")

    repeated = ~pl.col("image").is_first_distinct()
    cells.refuse(table, repeated, "image", "is listed twice; keep one row", path)
    if "frame" in table.columns:
        eye_of_frame = pl.struct(pl.col("^(person|session|frame|eye)$"))
        repeated = pl.col("frame").is_not_null() & ~eye_of_frame.is_first_distinct()
        cells.refuse(table, repeated, "frame", "has this eye twice; keep one row", path)
    if "px_per_mm" in table.columns:
        odd = ~pl.col("px_per_mm").is_between(0.2, 100)
        cells.refuse(table, odd, "px_per_mm", "is not between 0.2 and 100", path)
    return table


def _look_like_radians(directions: pl.DataFrame) -> bool:
    return len(directions) >= 9 and bool(abs(directions.to_numpy()).max() <= 1.6)


def _sample(folder: Path, row: dict[str, Any]) -> Sample | Skipped:
    try:
        image = read_grey(folder / row["image"])
    except UnusableError as reason:
        return Skipped(row["image"], str(reason))
    height_px, width_px = image.shape
    px_per_mm = row.get("px_per_mm") or PX_PER_MM * width_px / WIDTH_PX
    return Sample(
        patch=cut_patch(image, Crop(((width_px - 1) / 2, (height_px - 1) / 2), px_per_mm)),
        person=row["person"],
        image=row.get("frame") or row["image"],
        eye=row["eye"],
        true_pitch_deg=row.get("true_pitch_deg"),
        true_yaw_deg=row.get("true_yaw_deg"),
        session=row.get("session"),
        time_s=row.get("time_s"),
        head_pitch_deg=row.get("head_pitch_deg"),
        head_yaw_deg=row.get("head_yaw_deg"),
    )
