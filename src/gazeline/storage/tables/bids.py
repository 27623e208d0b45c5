"""Read the eye-tracking recordings of BIDS: gzipped TSV files whose header is in a JSON sidecar."""

import gzip
import re
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from gazeline.errors import GazelineError
from gazeline.files import read_json
from gazeline.storage.tables import cells
from gazeline.storage.tables.columns import ANGLES, PIXELS, SCREEN
from gazeline.storage.tables.delimited import MAX_BYTES, parse_body

_RECORDINGS = "*_recording-eye*_physio.tsv.gz"
_ROOT_FILE = "dataset_description.json"
_MAX_DEPTH = 4  # the folders of the dataset, the subject, the session and the data type
_COORDINATES = ("x_coordinate", "y_coordinate")
_TICKS_PER_S = {"s": 1, "seconds": 1, "ms": 1e3, "milliseconds": 1e3, "us": 1e6, "μs": 1e6}


def is_bids(path: Path) -> bool:
    """Return whether a file is named as a BIDS recording is."""
    return path.name.lower().endswith(".tsv.gz")


def recordings_in(folder: Path) -> list[Path]:
    """List the recordings in a folder, and those below it if it is a dataset or a subject."""
    if (folder / _ROOT_FILE).is_file():
        return sorted(folder.glob(f"sub-*/**/{_RECORDINGS}"))
    if folder.name.startswith(("sub-", "ses-")):
        return sorted(folder.rglob(_RECORDINGS))
    return sorted(folder.glob(_RECORDINGS))


def read_bids(path: Path, mapped: Collection[str]) -> pl.DataFrame:
    """Read a recording's cells, and add our columns, except those that the user has `mapped`."""
    sidecar = _sidecar(path, path.name.split(".")[0].rpartition("_")[2])
    names = sidecar.get("Columns")
    if not isinstance(names, list):
        raise GazelineError(
            f"{path} is a BIDS recording, whose Columns are named in a JSON sidecar. Put "
            f"{path.name[: -len('.tsv.gz')]}.json beside it."
        )
    table = parse_body([str(name) for name in names], _unpack(path), "\t", 1, path)
    presentation = _part(_sidecar(path, "events"), "StimulusPresentation")

    new = _from_file_name(path)
    eye = str(sidecar.get("RecordedEye")).lower()
    if eye in ("left", "right"):
        new["eye"] = pl.lit(eye)
    ticks_per_s = _TICKS_PER_S.get(str(_part(sidecar, "timestamp").get("Units")).casefold())
    frequency_hz = sidecar.get("SamplingFrequency")
    if ticks_per_s and "timestamp" in table.columns:
        new["time_s"] = pl.lit(
            cells.with_floats(table, ["timestamp"], path)["timestamp"] / ticks_per_s
        )
    elif isinstance(frequency_hz, int | float) and frequency_hz > 0:
        new["time_s"] = pl.int_range(pl.len()) / frequency_hz
    size_px = presentation.get("ScreenResolution")
    if isinstance(size_px, list) and len(size_px) == len(SCREEN):
        new.update(zip(SCREEN, map(pl.lit, size_px), strict=True))
    if set(_COORDINATES) <= set(table.columns) and {*PIXELS, *ANGLES}.isdisjoint(mapped):
        _require_pixels_from_top_left(sidecar, presentation, path)
        new.update(zip(PIXELS, map(pl.col, _COORDINATES), strict=True))
    taken = {*mapped, *table.columns}
    return table.with_columns(**{name: new[name] for name in new if name not in taken})


def _entities(path: Path) -> dict[str, str]:
    """Return the keys and values in a name such as sub-01_task-view_physio.json."""
    return dict(re.findall(r"([a-zA-Z]+)-([^_.]+)", path.name))


def _from_file_name(path: Path) -> dict[str, pl.Expr]:
    """Take the subject as the person, and each of their runs as a session."""
    entities = _entities(path)
    entities.pop("recording", None)  # which eye it is
    columns = {}
    if "sub" in entities:
        columns["person"] = pl.lit(f"sub-{entities.pop('sub')}")
    if entities:
        columns["session"] = pl.lit("_".join(f"{key}-{value}" for key, value in entities.items()))
    return columns


def _sidecar(path: Path, suffix: str) -> dict[str, Any]:
    """Merge the JSON files that apply to a recording, by the inheritance principle of BIDS."""
    above = path.absolute().parents[:_MAX_DEPTH]
    depth = next((i for i, folder in enumerate(above) if (folder / _ROOT_FILE).is_file()), 0)
    merged: dict[str, Any] = {}
    for folder in reversed(above[: depth + 1]):
        for file in sorted(folder.glob("*.json"), key=lambda file: len(_entities(file))):
            has_suffix = file.stem.rpartition("_")[2] == suffix and not file.name.startswith(".")
            if has_suffix and _entities(file).items() <= _entities(path).items():
                try:
                    merged |= read_json(file)
                except ValueError, TypeError:
                    raise GazelineError(f"{file} is not a whole JSON object.") from None
    return merged


def _part(sidecar: dict[str, Any], key: str) -> dict[str, Any]:
    part = sidecar.get(key)
    return part if isinstance(part, dict) else {}


def _unpack(path: Path) -> str:
    try:
        with gzip.open(path) as file:
            body = file.read(MAX_BYTES + 1)
        if len(body) > MAX_BYTES:
            raise GazelineError(f"{path} unpacks to over {MAX_BYTES // 2**30} GiB. Split it.")
        return body.decode("utf-8-sig")
    except gzip.BadGzipFile, EOFError, zlib.error, UnicodeDecodeError:
        raise GazelineError(f"{path} is not a whole gzip file of UTF-8 text.") from None


def _require_pixels_from_top_left(
    sidecar: dict[str, Any], presentation: dict[str, Any], path: Path
) -> None:
    """Refuse gaze that the sidecars place otherwise. BIDS does not say which way its axes run."""
    stated: dict[str, tuple[object, list[object]]] = {
        "the unit": (_part(sidecar, _COORDINATES[0]).get("Units"), ["pixel", "pixels", "px"]),
        "the system": (sidecar.get("SampleCoordinateSystem"), ["gaze-on-screen"]),
        "the origin": (presentation.get("ScreenOrigin"), [["top", "left"], ["left", "top"]]),
    }
    for what, (value, allowed) in stated.items():
        if value is not None and value not in allowed:
            raise GazelineError(
                f"{path} has gaze with {what} {value}, and not pixels from the screen's top left. "
                "To read the numbers as they are, give --column x_px=x_coordinate --column "
                "y_px=y_coordinate, or name them pitch_deg and yaw_deg in the same way."
            )
