"""The files that EVE's and ETH-XGaze's leaderboards take. Equal tables give equal bytes."""

import gzip
import io
import pickle
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazeline.storage.tables.columns import PIXELS, named

EVE_SCREEN_PX = np.array([1920.0, 1080.0])
EVE_RATE_HZ = 10  # its server expects exactly these frames

_EVE_CLIP_FRAMES = 30
_EVE_NAME = "for_codalab_000101_000000"  # its own script puts the time here


def write_eve(table: pl.DataFrame, folder: Path) -> None:
    """The mean of the eyes' points for each frame, clamped, and padded to whole clips."""
    points = [*PIXELS, *named("refined_", PIXELS)]
    stimulus, time_ns = (pl.col("image").str.split("/").list.get(place) for place in (0, 1))
    frames = table.group_by(
        "person", "session", stimulus=stimulus, time_ns=time_ns.cast(pl.Int64), maintain_order=True
    ).agg(pl.mean(*points))
    result: dict[str, dict[str, Any]] = {}
    recordings = frames.partition_by("person", "stimulus", "session", as_dict=True)
    for (person, step, camera), part in recordings.items():
        padding = -len(part) % _EVE_CLIP_FRAMES
        points_px = part.select(points).to_numpy().reshape(-1, 2, 2)
        points_px = np.where(
            np.isnan(points_px), EVE_SCREEN_PX / 2, points_px.clip(0, EVE_SCREEN_PX)
        )
        initial_px, final_px = np.pad(points_px, ((0, padding), (0, 0), (0, 0))).swapaxes(0, 1)
        no_pupil = np.zeros(len(final_px), np.float32)
        result.setdefault(person, {}).setdefault(step, {})[camera] = {
            "timestamps": np.pad(part["time_ns"].to_numpy(), (0, padding)),
            "left_pupil_size": no_pupil,
            "right_pupil_size": no_pupil,
            "PoG_px_initial": initial_px.astype(np.float32),
            "PoG_px_final": final_px.astype(np.float32),
        }
    pickled = io.BytesIO()
    _AnyNumpy(pickled, protocol=3).dump(result)
    packed = gzip.compress(pickled.getvalue(), mtime=0)
    _write_zip(folder / f"{_EVE_NAME}.zip", f"{_EVE_NAME}.pkl.gz", packed)


def write_xgaze(order: Sequence[str], table: pl.DataFrame, folder: Path) -> None:
    """A line of pitch and yaw in radians for each image, with the people in `order`."""
    table = table.sort(pl.col("person").cast(pl.Enum(order)), "image")
    for name, prefix in (("initial", ""), ("refined", "refined_")):
        lines = table.select(pl.col(named(prefix)).radians()).write_csv(include_header=False)
        _write_zip(folder / f"{name}.zip", "within_eva_results.txt", lines.encode())


class _AnyNumpy(pickle.Pickler):
    """NumPy 2 pickles arrays under a module name that a server with NumPy 1 lacks."""

    def reducer_override(self, obj: object) -> Any:
        if isinstance(obj, np.ndarray):
            return np.array, (obj.tolist(), obj.dtype.name)
        return NotImplemented


def _write_zip(path: Path, name: str, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
