"""Write the files that EVE's and ETH-XGaze's leaderboards take. Equal tables give equal bytes."""

import gzip
import io
import pickle
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gazeline.storage.tables.columns import PIXELS, named

EVE_SCREEN_PX = np.array([1920.0, 1080.0])
EVE_RATE_HZ = 10  # Its server expects exactly the frames at this rate.

_EVE_CLIP_FRAMES = 30
_EVE_NAME = "for_codalab_000101_000000"  # EVE's own script puts the date and time here.


def write_eve(table: pl.DataFrame, folder: Path) -> None:
    """Write EVE's zip file from a gaze table that has initial and refined points on the screen.

    A frame's point is the mean of its eyes' points.
    """
    image_parts = pl.col("image").str.split("/")
    frames = table.group_by(
        "person",
        "session",
        stimulus=image_parts.list.get(0),
        time_ns=image_parts.list.get(1).cast(pl.Int64),
        maintain_order=True,
    ).agg(pl.mean(*PIXELS, *named("refined_", PIXELS)))
    submission: dict[str, dict[str, Any]] = {}
    recordings = frames.partition_by("person", "stimulus", "session", as_dict=True)
    for (person, stimulus, camera), recording in recordings.items():
        cameras = submission.setdefault(person, {}).setdefault(stimulus, {})
        cameras[camera] = _eve_recording(recording)
    pickled = io.BytesIO()
    _PortablePickler(pickled, protocol=3).dump(submission)
    compressed = gzip.compress(pickled.getvalue(), mtime=0)
    _write_zip(folder / f"{_EVE_NAME}.zip", f"{_EVE_NAME}.pkl.gz", compressed)


def write_xgaze(order: Sequence[str], table: pl.DataFrame, folder: Path) -> None:
    """Write ETH-XGaze's zip files, one for the initial and one for the refined directions.

    Each has a line of pitch and yaw in radians for each image, with the people in `order`.
    """
    table = table.sort(pl.col("person").cast(pl.Enum(order)), "image")
    for name, prefix in (("initial", ""), ("refined", "refined_")):
        lines = table.select(pl.col(named(prefix)).radians()).write_csv(include_header=False)
        _write_zip(folder / f"{name}.zip", "within_eva_results.txt", lines.encode())


def _eve_recording(frames: pl.DataFrame) -> dict[str, NDArray[Any]]:
    """Return one camera's arrays for one stimulus, padded with zeros to whole clips."""
    padding = -len(frames) % _EVE_CLIP_FRAMES

    def points_px(prefix: str) -> NDArray[np.float32]:
        points = frames.select(named(prefix, PIXELS)).to_numpy().clip(0, EVE_SCREEN_PX)
        points = np.where(np.isnan(points), EVE_SCREEN_PX / 2, points)
        return np.pad(points, ((0, padding), (0, 0))).astype(np.float32)

    no_pupil_sizes = np.zeros(len(frames) + padding, np.float32)
    return {
        "timestamps": np.pad(frames["time_ns"].to_numpy(), (0, padding)),
        "left_pupil_size": no_pupil_sizes,
        "right_pupil_size": no_pupil_sizes,
        "PoG_px_initial": points_px(""),
        "PoG_px_final": points_px("refined_"),
    }


class _PortablePickler(pickle.Pickler):
    """This pickles arrays as lists, since NumPy 2's own format names a module that 1 lacks."""

    def reducer_override(self, obj: object) -> Any:
        if isinstance(obj, np.ndarray):
            return np.array, (obj.tolist(), obj.dtype.name)
        return NotImplemented


def _write_zip(path: Path, name: str, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
