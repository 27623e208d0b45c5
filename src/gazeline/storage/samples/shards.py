"""Write sample stores.

A store is a folder with a shard for each person, or for each of their recordings, which
`store.json` lists. A shard is a file of raw patches, and a Parquet index with a row for each patch.
"""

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
INFO = "store.json"
PATCHES = ".u8"
INDEX = ".parquet"

# The index has the fields of `Sample`, except the patch.
SCHEMA = pa.schema(
    {
        "person": pa.string(),
        "session": pa.string(),
        "image": pa.string(),
        "eye": pa.string(),
        "only_for": pa.string(),
        "time_s": pa.float64(),
        "true_pitch_deg": pa.float64(),
        "true_yaw_deg": pa.float64(),
        "head_pitch_deg": pa.float64(),
        "head_yaw_deg": pa.float64(),
        "roll_deg": pa.float64(),
        "toward_pitch_deg": pa.float64(),
        "toward_yaw_deg": pa.float64(),
        "screen_width_px": pa.float64(),
        "screen_height_px": pa.float64(),
        "screen_width_mm": pa.float64(),
        "screen_height_mm": pa.float64(),
        "to_screen": pa.list_(pa.float64()),
        "landmarks_px": pa.list_(pa.list_(pa.float32())),
        "radius_px": pa.float32(),
    }
)

_GROUP_ROWS = 10_000  # the index is written in groups, so that its size costs no memory


@dataclass(frozen=True)
class Shard:
    """What `store.json` records about one shard's files."""

    person: str
    role: Role | None
    count: int  # of samples
    has_screen: bool
    digest: str  # of both files
    skipped: list[Skipped]
    part: str | None = None  # which tells a person's shards apart, if they may have several

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Rebuild a shard from what `dataclasses.asdict` gave."""
        return replace(cls(**fields), skipped=[Skipped(**item) for item in fields["skipped"]])

    @property
    def name(self) -> str:
        """Its files are named by content, so a new person renames none that DVC has hashed."""
        return self.digest[:20]


def write_shard(
    stem: Path, person: str, role: Role | None, items: Iterable[Sample | Skipped]
) -> Shard:
    """Stream one person's samples into two files, which are `stem` with their suffixes."""
    count = 0
    has_screen = False
    skipped: list[Skipped] = []
    rows: list[dict[str, object]] = []
    patches_path, index_path = stem.with_suffix(PATCHES), stem.with_suffix(INDEX)
    with patches_path.open("wb") as patches, pq.ParquetWriter(index_path, SCHEMA) as index:
        for item in items:
            if isinstance(item, Skipped):
                skipped.append(item)
                continue
            patches.write(item.patch.tobytes())
            rows.append(vars(item) | {"patch": None})  # so that the patch can be freed
            count += 1
            if item.to_screen is not None:
                has_screen = True
            if len(rows) == _GROUP_ROWS:
                index.write_table(pa.Table.from_pylist(rows, SCHEMA))
                rows = []
        index.write_table(pa.Table.from_pylist(rows, SCHEMA))
    return Shard(person, role, count, has_screen, digest(patches_path, index_path), skipped)


def gather_store(
    folder: Path, source: Source, patch: Patch, shards: Sequence[tuple[Path, Shard]]
) -> None:
    """Make a store from shards that lie elsewhere, each given with the stem of its files."""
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
    """Write a store of grey eyes, which come person by person, without a cache of shards."""
    folder.mkdir(parents=True, exist_ok=True)
    latest_person = ""

    def person_of(item: Sample | Skipped) -> str:
        """Count a skipped file, which names no person, with the sample before it."""
        nonlocal latest_person
        if not isinstance(item, Skipped):
            latest_person = item.person
        return latest_person

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        shards = []
        for number, (person, own_items) in enumerate(itertools.groupby(items, person_of)):
            stem = Path(scratch, str(number))
            shards.append((stem, write_shard(stem, person, None, own_items)))
        check_skipped_share([shard for _, shard in shards])
        gather_store(folder, source, EYE, shards)


def check_skipped_share(shards: Sequence[Shard], max_share: float = MAX_SKIPPED_SHARE) -> None:
    """Refuse shards that hold no sample, or that lost over `max_share` of them."""
    skipped = [item for shard in shards for item in shard.skipped]
    lost = sum(item.samples for item in skipped)
    total = lost + sum(shard.count for shard in shards)
    if lost > max_share * total or not total:
        raise GazelineError(
            f"{lost} of {total} samples cannot be used, and the limit is {max_share:.0%}. "
            f"Mend or remove these:\n{list_skipped(skipped)}"
        )
