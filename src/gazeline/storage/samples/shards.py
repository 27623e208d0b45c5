"""Write sample stores. Each person's samples are a shard: raw patches, and a Parquet index."""

import itertools
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from gazeline.errors import GazelineError
from gazeline.files import digest, write_json
from gazeline.geometry.patch import EYE, Patch
from gazeline.storage.samples.sample import Role, Sample, Skipped, Source, list_skipped

FORMAT_VERSION = 1
MAX_SKIPPED_SHARE = 0.05
INFO, PATCHES, INDEX = "store.json", ".u8", ".parquet"

_ANGLES = ("true_pitch", "true_yaw", "head_pitch", "head_yaw", "roll", "toward_pitch", "toward_yaw")
_SIZES = ("width_px", "height_px", "width_mm", "height_mm")
SCHEMA = pa.schema(
    dict.fromkeys(["person", "session", "image", "eye", "only_for"], pa.string())
    | dict.fromkeys(["time_s", *(f"{name}_deg" for name in _ANGLES)], pa.float64())
    | dict.fromkeys((f"screen_{name}" for name in _SIZES), pa.float64())
    | {
        "to_screen": pa.list_(pa.float64()),
        "landmarks_px": pa.list_(pa.list_(pa.float32())),
        "radius_px": pa.float32(),
    }
)
_GROUP_ROWS = 10_000


@dataclass(frozen=True)
class Shard:
    person: str
    role: Role | None
    count: int
    has_screen: bool
    digest: str
    skipped: list[Skipped]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), skipped=[Skipped(**item) for item in fields["skipped"]])

    @property
    def name(self) -> str:
        """By content, so that a newcomer renames nobody and DVC hashes only their files."""
        return self.digest[:20]


def write_shard(
    stem: Path, person: str, role: Role | None, items: Iterable[Sample | Skipped]
) -> Shard:
    """Stream one person's samples into two files, named after `stem`."""
    count, has_screen, skipped = 0, False, []
    rows: list[dict[str, object]] = []
    paths = [stem.with_suffix(suffix) for suffix in (PATCHES, INDEX)]
    with paths[0].open("wb") as patches, pq.ParquetWriter(paths[1], SCHEMA) as index:
        for item in items:
            if isinstance(item, Skipped):
                skipped.append(item)
                continue
            patches.write(item.patch.tobytes())
            rows.append(vars(item) | {"patch": None})
            count, has_screen = count + 1, has_screen or item.to_screen is not None
            if len(rows) == _GROUP_ROWS:
                index.write_table(pa.Table.from_pylist(rows, SCHEMA))
                rows = []
        index.write_table(pa.Table.from_pylist(rows, SCHEMA))
    return Shard(person, role, count, has_screen, digest(*paths), skipped)


def gather_store(
    folder: Path, source: Source, patch: Patch, shards: Sequence[tuple[Path, Shard]]
) -> None:
    """Make a store of shards that lie elsewhere, each under its stem."""
    folder.mkdir(parents=True, exist_ok=True)
    for (stem, shard), suffix in itertools.product(shards, (PATCHES, INDEX)):
        link = folder / f"{shard.name}{suffix}"
        link.unlink(missing_ok=True)
        try:
            link.hardlink_to(stem.with_suffix(suffix))  # so that a store costs no more disk
        except OSError:
            shutil.copyfile(stem.with_suffix(suffix), link)
    info = {
        "format_version": FORMAT_VERSION,
        "source": asdict(source),
        "preprocessing": asdict(patch),
        "shards": [asdict(shard) for _, shard in shards],
    }
    write_json(folder / INFO, info)


def write_store(folder: Path, source: Source, items: Iterable[Sample | Skipped]) -> None:
    """A store of grey eyes that come person by person, with no cache of shards."""
    folder.mkdir(parents=True, exist_ok=True)
    last = ""

    def person_of(item: Sample | Skipped) -> str:
        nonlocal last
        last = last if isinstance(item, Skipped) else item.person
        return last

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        stems = (Path(scratch, str(number)) for number in itertools.count())
        shards = [
            (stem, write_shard(stem, person, None, run))
            for stem, (person, run) in zip(stems, itertools.groupby(items, person_of), strict=False)
        ]
        check_skipped_share([shard for _, shard in shards])
        gather_store(folder, source, EYE, shards)


def check_skipped_share(shards: Sequence[Shard]) -> None:
    skipped = [item for shard in shards for item in shard.skipped]
    lost = sum(item.samples for item in skipped)
    total = lost + sum(shard.count for shard in shards)
    if lost > MAX_SKIPPED_SHARE * total or not total:
        raise GazelineError(
            f"{lost} of {total} samples cannot be used, and the limit is {MAX_SKIPPED_SHARE:.0%}. "
            f"Mend or remove these:\n{list_skipped(skipped)}"
        )
