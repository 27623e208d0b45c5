"""The sample store: memory-mapped eye patches and a Parquet index with one row for each."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.geometry.eyeball import LANDMARK_COUNT
from gazeline.geometry.patch import HEIGHT_PX, PREPROCESSING, WIDTH_PX, Image
from gazeline.geometry.view import View
from gazeline.storage.files import digest, read_json, write_json

FORMAT_VERSION = 1
MAX_SKIPPED_SHARE = 0.05

Rows = NDArray[np.intp]

_PATCHES, _INDEX, _INFO = "patches.u8", "index.parquet", "store.json"
_SCHEMA = pa.schema(
    {
        "person": pa.string(),
        "session": pa.string(),
        "image": pa.string(),
        "eye": pa.string(),
        "time_s": pa.float64(),
        "true_pitch_deg": pa.float64(),
        "true_yaw_deg": pa.float64(),
        "head_pitch_deg": pa.float64(),
        "head_yaw_deg": pa.float64(),
        "roll_deg": pa.float64(),
        "landmarks_px": pa.list_(pa.list_(pa.float32())),
        "radius_px": pa.float32(),
    }
)


@dataclass(frozen=True)
class Sample:
    """One eye, never mirrored. Gaze is in the dataset's frame, landmarks in the patch's."""

    patch: Image
    person: str
    image: str
    eye: str
    true_pitch_deg: float | None
    true_yaw_deg: float | None
    session: str | None = None
    time_s: float | None = None
    head_pitch_deg: float | None = None
    head_yaw_deg: float | None = None
    roll_deg: float = 0.0
    landmarks_px: list[list[float]] | None = None
    radius_px: float | None = None


@dataclass(frozen=True)
class Skipped:
    """A source image that gave no samples."""

    file: str
    reason: str
    samples: int = 1


@dataclass(frozen=True)
class Source:
    """What a store's eyes are. Models and reports repeat it."""

    name: str
    synthetic: bool
    credit: str
    licence: str
    label_convention: str


class Store:
    """A store on disk, opened for reading."""

    def __init__(self, folder: Path) -> None:
        info = read_json(folder / _INFO)
        if info["format_version"] != FORMAT_VERSION:
            raise GazelineError(f"{folder} is from a newer gazeline. Upgrade gazeline to read it.")
        self.source = Source(**info["source"])
        self.skipped = [Skipped(**skipped) for skipped in info["skipped"]]
        self.digest: str = info["digest"]
        self.index = pq.read_table(folder / _INDEX)
        self.patches = np.memmap(folder / _PATCHES, np.uint8, "r").reshape(-1, HEIGHT_PX, WIDTH_PX)
        self.gaze_deg: Floats = np.column_stack(
            [self.column("true_pitch_deg"), self.column("true_yaw_deg")]
        )
        self.head_deg: Floats = np.column_stack(
            [self.column("head_pitch_deg"), self.column("head_yaw_deg")]
        )
        self._is_right = self.column("eye") == "right"
        self._roll_deg = self.column("roll_deg")

    def __len__(self) -> int:
        return len(self.patches)

    def column(self, name: str) -> NDArray[Any]:
        return np.asarray(self.index[name].to_numpy())

    def rows_of(self, people: Iterable[str]) -> Rows:
        return np.flatnonzero(np.isin(self.column("person"), list(people)))

    def labelled(self, rows: Rows) -> Rows:
        return rows[np.isfinite(self.gaze_deg[rows]).all(-1)]

    def view(self, rows: Rows) -> View:
        return View(self._is_right[rows], self._roll_deg[rows])

    def eyeballs(self, rows: Rows) -> tuple[Floats, Floats]:
        """The (N, 10, 2) landmarks and (N,) radii, in pixels, that synthetic eyes have."""
        taken = self.index.select(["landmarks_px", "radius_px"]).take(rows)
        flat = taken["landmarks_px"].combine_chunks().flatten().flatten().to_numpy()
        return flat.reshape(len(rows), LANDMARK_COUNT, 2), taken["radius_px"].to_numpy()


def write_store(folder: Path, source: Source, items: Iterable[Sample | Skipped]) -> Store:
    """Stream samples into a store, and refuse it if too many were skipped."""
    folder.mkdir(parents=True, exist_ok=True)
    columns: dict[str, list[object]] = {name: [] for name in _SCHEMA.names}
    skipped = []
    with (folder / _PATCHES).open("wb") as patches:
        for item in items:
            if isinstance(item, Skipped):
                skipped.append(item)
                continue
            patches.write(item.patch.tobytes())
            for name, values in columns.items():
                values.append(getattr(item, name))

    lost = sum(item.samples for item in skipped)
    total = lost + len(columns["person"])
    if lost > MAX_SKIPPED_SHARE * total:
        raise GazelineError(
            f"{lost} of {total} samples cannot be used, and the limit is {MAX_SKIPPED_SHARE:.0%}. "
            f"Mend or remove these:\n{list_skipped(skipped)}"
        )
    pq.write_table(pa.table(columns, schema=_SCHEMA), folder / _INDEX)
    info = {
        "format_version": FORMAT_VERSION,
        "source": asdict(source),
        "preprocessing": PREPROCESSING,
        "digest": digest(folder / _PATCHES, folder / _INDEX),
        "skipped": [asdict(item) for item in skipped],
    }
    write_json(folder / _INFO, info)
    return Store(folder)


def list_skipped(skipped: list[Skipped], most: int = 20) -> str:
    lines = [f"  {item.file}: {item.reason}" for item in skipped[:most]]
    if len(skipped) > most:
        lines.append(f"  and {len(skipped) - most} more")
    return "\n".join(lines)
