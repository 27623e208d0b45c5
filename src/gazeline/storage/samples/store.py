"""Read sample stores. Patches are memory-mapped, and only the columns in use are loaded."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gazeline.errors import GazelineError
from gazeline.files import digest, read_json
from gazeline.geometry.angles import Floats
from gazeline.geometry.eyeball import LANDMARK_COUNT
from gazeline.geometry.mirroring import View
from gazeline.geometry.patch import Image, Patch
from gazeline.progress import say
from gazeline.storage.samples.sample import Source, list_skipped
from gazeline.storage.samples.shards import FORMAT_VERSION, INDEX, INFO, PATCHES, SCHEMA, Shard

Rows = NDArray[np.intp]

_OPEN_FILES = 200


class Store:
    """The people of the stores in `more` follow as guests, who are only ever trained on."""

    def __init__(self, folder: Path, more: Sequence[Path] = ()) -> None:
        infos = [read_json(each / INFO) for each in (folder, *more)]
        if any(info["format_version"] != FORMAT_VERSION for info in infos):
            raise GazelineError(f"{folder} is from a newer gazeline. Upgrade gazeline to read it.")
        self.source = Source.from_json(infos[0]["source"])
        self.patch = Patch(**infos[0]["preprocessing"])
        own = [Shard.from_json(shard) for shard in infos[0]["shards"]]
        self.skipped = [item for shard in own for item in shard.skipped]
        self.roles = {shard.person: shard.role for shard in own if shard.count}
        self.has_screen = any(shard.has_screen for shard in own)

        found = [
            (each / shard.name, f"{each.name}/" * bool(number) + shard.person, shard)
            for number, (each, info) in enumerate(zip((folder, *more), infos, strict=True))
            for shard in map(Shard.from_json, info["shards"])
            if shard.count
        ]
        self._stems, self._people = [stem for stem, _, _ in found], [name for _, name, _ in found]
        self._starts = np.cumsum([0, *(shard.count for _, _, shard in found)])
        ends = np.cumsum([shard.count for shard in own]).tolist()
        self.own_shards = [
            (shard, slice(end - shard.count, end)) for shard, end in zip(own, ends, strict=True)
        ]
        self._first_guest = ends[-1]
        self._mapped = lru_cache(_OPEN_FILES)(self._map)
        self.digest = digest([shard.digest for _, _, shard in found])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def patches(self, rows: Rows) -> Image:
        patches = np.empty((len(rows), *self.patch.shape), np.uint8)
        for shard, places, inner in self._by_shard(rows):
            patches[places] = self._mapped(shard)[inner]
        return patches

    def table(self, rows: Rows, names: list[str]) -> pa.Table:
        """Some columns of some rows."""
        parts, order = [SCHEMA.empty_table().select(names)], [rows[:0]]
        for shard, places, inner in self._by_shard(rows):
            parts.append(self._index(shard, names).take(inner))
            order.append(places)
        return pa.concat_tables(parts).take(np.argsort(np.concatenate(order)))

    def rows_of(self, people: Iterable[str]) -> Rows:
        """Their samples that may be scored."""
        return np.flatnonzero(self._is_of(people) & ~self._only_for["train"])

    def training_rows(self, people: Iterable[str]) -> Rows:
        """Their labelled samples that may be trained on, and the guests'."""
        chosen = self._is_of(people)
        chosen[self._first_guest :] = True
        return self.labelled(np.flatnonzero(chosen & ~self._only_for["test"]))

    def labelled(self, rows: Rows) -> Rows:
        return rows[np.isfinite(self.gaze_deg[:, 0] + self.gaze_deg[:, 1])[rows]]

    @cached_property
    def labelled_people(self) -> list[str]:
        shards = self.own_shards
        return sorted(
            {
                shard.person
                for shard, rows in shards
                if np.isfinite(self.gaze_deg[rows]).all(1).any()
            }
        )

    def person_numbers(self, rows: Rows) -> Rows:
        return self._person_of_shard[np.searchsorted(self._starts, rows, "right") - 1]

    @cached_property
    def gaze_deg(self) -> Floats:
        return self._numbers(["true_pitch_deg", "true_yaw_deg"], np.float64)

    @cached_property
    def head_deg(self) -> Floats:
        return self._numbers(["head_pitch_deg", "head_yaw_deg"], np.float32)

    @cached_property
    def is_right(self) -> NDArray[np.bool_]:
        return self._flags("eye", "right")

    def view(self, rows: Rows) -> View:
        turns_deg = self._turns_deg[rows].astype(float)
        toward_deg = turns_deg[:, 1:] if turns_deg[:, 1:].any() else None
        return View(self.is_right[rows], turns_deg[:, 0], toward_deg)

    def eyeballs(self, rows: Rows) -> tuple[Floats, Floats]:
        """The (N, 10, 2) landmarks and (N,) radii, in pixels, that synthetic eyes have."""
        landmarks_px, radius_px = self._eyeballs
        return landmarks_px[rows], radius_px[rows]

    @cached_property
    def _eyeballs(self) -> tuple[Floats, Floats]:
        table = self.table(np.arange(len(self)), ["landmarks_px", "radius_px"])
        flat = table["landmarks_px"].combine_chunks().flatten().flatten().to_numpy()
        return flat.reshape(len(self), LANDMARK_COUNT, 2), table["radius_px"].to_numpy()

    @cached_property
    def _only_for(self) -> dict[str, NDArray[np.bool_]]:
        return {use: self._flags("only_for", use) for use in ("train", "test")}

    @cached_property
    def _turns_deg(self) -> Floats:
        return self._numbers(["roll_deg", "toward_pitch_deg", "toward_yaw_deg"], np.float32)

    @cached_property
    def _person_of_shard(self) -> Rows:
        return np.unique(self._people, return_inverse=True)[1]

    def _is_of(self, people: Iterable[str]) -> NDArray[np.bool_]:
        return np.repeat(np.isin(self._people, list(people)), np.diff(self._starts))

    def _numbers(self, names: list[str], kind: type) -> Floats:
        values: Floats = np.empty((len(self), len(names)), kind)
        for shard, start in enumerate(self._starts[:-1]):
            index = self._index(shard, names)
            values[start : start + len(index)] = np.column_stack([x.to_numpy() for x in index])
        return values

    def _flags(self, name: str, value: str) -> NDArray[np.bool_]:
        columns = (self._index(shard, [name])[name] for shard in range(len(self._stems)))
        return np.concatenate([pc.equal(x, value).fill_null(False).to_numpy() for x in columns])

    def _by_shard(self, rows: Rows) -> Iterator[tuple[int, Rows, Rows]]:
        """Each shard that has some of `rows`, with their places among them and within it."""
        shards = np.searchsorted(self._starts, rows, "right") - 1
        order = np.argsort(shards, kind="stable")
        for places in filter(len, np.split(order, np.flatnonzero(np.diff(shards[order])) + 1)):
            shard = int(shards[places[0]])
            yield shard, places, rows[places] - self._starts[shard]

    def _index(self, shard: int, names: list[str]) -> pa.Table:
        with pq.ParquetFile(self._stems[shard].with_suffix(INDEX)) as file:
            return file.read(names).cast(pa.schema([SCHEMA.field(name) for name in names]))

    def _map(self, shard: int) -> Image:
        mapped = np.memmap(self._stems[shard].with_suffix(PATCHES), np.uint8, "r")
        return np.asarray(mapped).reshape(-1, *self.patch.shape)


def log_summary(store: Store) -> Store:
    """Say what went into a store, and what did not."""
    kind = f"{'synthetic ' if store.source.synthetic else ''}{store.patch.region}s"
    say(f"  {len(store)} {kind} from {store.source.name}")
    if store.skipped:
        say(f"Files skipped: {len(store.skipped)}\n{list_skipped(store.skipped)}")
    return store


def subsample(rows: Rows, most: int) -> Rows:
    """At most `most` of `rows`, in order, for work that more would not improve."""
    return (
        rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, False))
    )


def in_batches(rows: Rows, size: int) -> list[Rows]:
    return [rows[size * number :][:size] for number in range(math.ceil(len(rows) / size))]
