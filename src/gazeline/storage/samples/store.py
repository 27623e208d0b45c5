"""Read sample stores. Patches are memory-mapped, and only the columns in use are loaded."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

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
from gazeline.storage.samples.rows import Rows
from gazeline.storage.samples.sample import Source, list_skipped
from gazeline.storage.samples.shards import FORMAT_VERSION, INDEX, INFO, PATCHES, SCHEMA, Shard

_MAX_MAPPED_SHARDS = 200  # each holds a file open, and macOS allows a process 256 by default


class Store:
    """The samples in a folder, numbered from 0 in the order of its shards.

    The samples of the stores in `extra` follow. These are extra training sets: their people are
    named FOLDER/PERSON, and are never scored.

    Attributes:
        source: The dataset that the samples come from.
        patch: How their patches were cut.
        skipped: The dataset's files that could not be used.
        roles: Each person who has samples, and their role in the dataset's own split, if any.
        has_screen: Whether any sample has a screen.
        own_shards: Each shard of `folder`, empty ones too, with the slice of its rows.
        digest: A hash of all samples, which alone of these attributes covers `extra` too.
    """

    def __init__(self, folder: Path, extra: Sequence[Path] = ()) -> None:
        info, own = _read_info(folder)
        self.source = Source.from_json(info["source"])
        self.patch = Patch(**info["preprocessing"])
        self.skipped = [item for shard in own for item in shard.skipped]
        self.roles = {shard.person: shard.role for shard in own if shard.count}
        self.has_screen = any(shard.has_screen for shard in own)

        self.own_shards: list[tuple[Shard, slice]] = []
        self._own_count = 0
        for shard in own:
            self.own_shards.append((shard, slice(self._own_count, self._own_count + shard.count)))
            self._own_count += shard.count

        # From here on, shards are numbered among those that have samples.
        self._shards: list[Shard] = []
        self._stems: list[Path] = []
        self._people: list[str] = []
        self._add_shards(folder, own, prefix="")
        for other in extra:
            _, shards = _read_info(other)
            self._add_shards(other, shards, prefix=f"{other.name}/")
        self._starts = np.cumsum([0, *(shard.count for shard in self._shards)])
        self._mapped_patches = lru_cache(_MAX_MAPPED_SHARDS)(self._map_patches)
        self.digest = digest([shard.digest for shard in self._shards])

    def _add_shards(self, folder: Path, shards: list[Shard], prefix: str) -> None:
        for shard in shards:
            if shard.count:
                self._shards.append(shard)
                self._stems.append(folder / shard.name)
                self._people.append(prefix + shard.person)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def patches(self, rows: Rows) -> Image:
        """Return the uint8 patches of these rows, as (N, *patch.shape)."""
        patches = np.empty((len(rows), *self.patch.shape), np.uint8)
        for shard, positions, shard_rows in self._by_shard(rows):
            patches[positions] = self._mapped_patches(shard)[shard_rows]
        return patches

    def table(self, rows: Rows, names: list[str]) -> pa.Table:
        """Return the named columns of the index for these rows, in their order."""
        # The empty first parts give the result its types when there are no rows.
        parts, order = [SCHEMA.empty_table().select(names)], [rows[:0]]
        for shard, positions, shard_rows in self._by_shard(rows):
            parts.append(self._read_index(shard, names).take(shard_rows))
            order.append(positions)
        return pa.concat_tables(parts).take(np.argsort(np.concatenate(order)))

    def rows_of(self, people: Iterable[str]) -> Rows:
        """Return the rows of these people that may be scored."""
        return np.flatnonzero(self._belongs_to(people) & ~self._only_for["train"])

    def training_rows(self, people: Iterable[str]) -> Rows:
        """Return the labelled rows that may be trained on, of these people and the extra sets."""
        is_chosen = self._belongs_to(people)
        is_chosen[self._own_count :] = True
        return self.labelled(np.flatnonzero(is_chosen & ~self._only_for["test"]))

    def labelled(self, rows: Rows) -> Rows:
        """Return those of `rows` that have a true gaze."""
        return rows[self._is_labelled[rows]]

    @cached_property
    def labelled_people(self) -> list[str]:
        """The store's own people who have a true gaze in any sample, in order of name."""
        people = {shard.person for shard, rows in self.own_shards if self._is_labelled[rows].any()}
        return sorted(people)

    def person_numbers(self, rows: Rows) -> Rows:
        """Return each row's person as a number, counting from 0 in order of name."""
        return self._person_of_shard[self._shard_numbers(rows)]

    @cached_property
    def gaze_deg(self) -> Floats:
        """The (N, 2) true pitch and yaw of all samples, with NaN where they are unknown."""
        return self._read_numbers(["true_pitch_deg", "true_yaw_deg"], np.float64)

    @cached_property
    def head_deg(self) -> Floats:
        """The (N, 2) pitch and yaw of the head in all samples, with NaN where they are unknown."""
        return self._read_numbers(["head_pitch_deg", "head_yaw_deg"], np.float32)

    @cached_property
    def is_right(self) -> NDArray[np.bool_]:
        """Whether each sample shows the person's right eye."""
        return self._column_equals("eye", "right")

    def view(self, rows: Rows) -> View:
        """Return how these rows' patches are mirrored and turned from the dataset's frame."""
        turns_deg = self._turns_deg[rows].astype(float)
        roll_deg, toward_deg = turns_deg[:, 0], turns_deg[:, 1:]
        return View(self.is_right[rows], roll_deg, toward_deg if toward_deg.any() else None)

    def eyeballs(self, rows: Rows) -> tuple[Floats, Floats]:
        """Return the (N, 10, 2) landmarks and (N,) radii, in pixels, that synthetic eyes have."""
        landmarks_px, radius_px = self._eyeballs
        return landmarks_px[rows], radius_px[rows]

    @cached_property
    def _eyeballs(self) -> tuple[Floats, Floats]:
        table = self.table(np.arange(len(self)), ["landmarks_px", "radius_px"])
        flat = table["landmarks_px"].combine_chunks().flatten().flatten().to_numpy()
        return flat.reshape(len(self), LANDMARK_COUNT, 2), table["radius_px"].to_numpy()

    @cached_property
    def _is_labelled(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.gaze_deg).all(axis=1))

    @cached_property
    def _only_for(self) -> dict[str, NDArray[np.bool_]]:
        return {use: self._column_equals("only_for", use) for use in ("train", "test")}

    @cached_property
    def _turns_deg(self) -> Floats:
        return self._read_numbers(["roll_deg", "toward_pitch_deg", "toward_yaw_deg"], np.float32)

    @cached_property
    def _person_of_shard(self) -> Rows:
        return np.unique(self._people, return_inverse=True)[1]

    def _belongs_to(self, people: Iterable[str]) -> NDArray[np.bool_]:
        return np.repeat(np.isin(self._people, list(people)), np.diff(self._starts))

    def _shard_numbers(self, rows: Rows) -> Rows:
        return np.searchsorted(self._starts, rows, "right") - 1

    def _by_shard(self, rows: Rows) -> Iterator[tuple[int, Rows, Rows]]:
        """Yield each shard that has some of `rows`, their positions in `rows` and those in it."""
        if len(rows) == 0:
            return
        shards = self._shard_numbers(rows)
        order = np.argsort(shards, kind="stable")
        boundaries = np.flatnonzero(np.diff(shards[order])) + 1
        for positions in np.split(order, boundaries):
            shard = int(shards[positions[0]])
            yield shard, positions, rows[positions] - self._starts[shard]

    def _read_numbers(self, names: list[str], dtype: type) -> Floats:
        values: Floats = np.empty((len(self), len(names)), dtype)
        for shard, start in enumerate(self._starts[:-1]):
            columns = [column.to_numpy() for column in self._read_index(shard, names)]
            values[start : self._starts[shard + 1]] = np.column_stack(columns)
        return values

    def _column_equals(self, name: str, value: str) -> NDArray[np.bool_]:
        parts = []
        for shard in range(len(self._shards)):
            column = self._read_index(shard, [name])[name]
            parts.append(pc.equal(column, value).fill_null(False).to_numpy())
        return np.concatenate(parts)

    def _read_index(self, shard: int, names: list[str]) -> pa.Table:
        with pq.ParquetFile(self._stems[shard].with_suffix(INDEX)) as file:
            return file.read(names).cast(pa.schema([SCHEMA.field(name) for name in names]))

    def _map_patches(self, shard: int) -> Image:
        mapped = np.memmap(self._stems[shard].with_suffix(PATCHES), np.uint8, "r")
        return np.asarray(mapped).reshape(-1, *self.patch.shape)


def _read_info(folder: Path) -> tuple[dict[str, Any], list[Shard]]:
    """Read a store's `store.json`, and the shards that it lists."""
    info = read_json(folder / INFO)
    if info["format_version"] != FORMAT_VERSION:
        raise GazelineError(f"{folder} is from a newer gazeline. Upgrade gazeline to read it.")
    return info, [Shard.from_json(fields) for fields in info["shards"]]


def log_summary(store: Store) -> Store:
    """Print what went into a store and what did not, and return the store."""
    kind = f"{store.patch.region}s"
    if store.source.synthetic:
        kind = f"synthetic {kind}"
    say(f"  {len(store)} {kind} from {store.source.name}")
    if store.skipped:
        say(f"Files skipped: {len(store.skipped)}\n{list_skipped(store.skipped)}")
    return store
