"""A dataset to a store, person by person on all cores. A finished person is not read again."""

import itertools
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from math import prod
from pathlib import Path
from threading import Event

from gazeline.datasets.dataset import Dataset, Items, Person, Request
from gazeline.errors import GazelineError
from gazeline.files import code_digest, digest, read_json, write_json
from gazeline.machine import core_count
from gazeline.progress import say, track
from gazeline.storage.samples.shards import (
    INDEX,
    PATCHES,
    Shard,
    check_skipped_share,
    gather_store,
    write_shard,
)
from gazeline.storage.samples.store import Store, log_summary

_HASHES = "hashes.json"
_SPARE_BYTES = 200 * 2**20
_INDEX_BYTES = 100  # of a sample


def build_store(dataset: Dataset, request: Request, folder: Path, cache: Path) -> Store:
    """Write the store `folder`, with `cache` for each person's shard."""
    shards = write_shards(dataset, request, cache)
    check_skipped_share([shard for _, shard in shards])
    gather_store(folder, dataset.source, request.patch, shards)
    return log_summary(Store(folder))


def write_shards(
    dataset: Dataset, request: Request, cache: Path, most: int | None = None
) -> list[tuple[Path, Shard]]:
    """Each person's shard, of `most` samples at most, and its stem. Other people's are deleted."""
    homes = {person_cache(cache, person.name): person for person in dataset.people}
    if dataset.notice:
        say(dataset.notice)
    cache.mkdir(parents=True, exist_ok=True)
    _require_room(homes, request, cache, most)
    code = code_digest("datasets", "faces", "geometry", "media", "storage")
    recipe = [asdict(replace(request, face_model=None)), most, code]
    stop = Event()
    # Threads will do: decoding, warping and hashing all release the interpreter's lock.
    with ThreadPoolExecutor(core_count()) as pool:
        try:
            jobs = [pool.submit(_shard, *place, recipe, most, stop) for place in homes.items()]
            shards = [job.result() for job in track(jobs, "cutting patches")]
        finally:
            stop.set()
    for home in set(cache.iterdir()) - set(homes):
        shutil.rmtree(home)
    return shards


def person_cache(cache: Path, person: str) -> Path:
    return cache / digest(person)[:16]


def _shard(
    home: Path, person: Person, recipe: object, most: int | None, stop: Event
) -> tuple[Path, Shard]:
    home.mkdir(exist_ok=True)
    hashes = _hashes(home / _HASHES, person, stop)
    stem = home / digest(recipe, person.name, person.role, person.facts, hashes)
    if all(stem.with_suffix(suffix).exists() for suffix in (".json", PATCHES, INDEX)):
        return stem, Shard.from_json(read_json(stem.with_suffix(".json")))
    # Unlinked and not written over, since a store may still share these files.
    for stale in set(home.iterdir()) - {home / _HASHES}:
        stale.unlink()
    items = _until(stop, itertools.islice(person.read(), most))
    shard = write_shard(stem, person.name, person.role, items)
    write_json(stem.with_suffix(".json"), asdict(shard))  # last, as the sign that it is whole
    return stem, shard


def _hashes(memory: Path, person: Person, stop: Event) -> list[tuple[str, str | None]]:
    """Of the person's files, under names that survive a move. Only changed files are read."""
    known = read_json(memory) if memory.exists() else {}
    root = Path(os.path.commonpath(person.files)).parent if person.files else Path()
    hashes, stamps = [], {}
    for path in person.files:
        _check(stop)
        content = None
        if path.is_file():
            stat = path.stat()
            stamp = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            content = stamps[stamp] = known.get(stamp) or digest(path)
        hashes.append((path.relative_to(root).as_posix(), content))
    write_json(memory, stamps)
    return hashes


def _until(stop: Event, items: Items) -> Items:
    for item in items:
        _check(stop)
        yield item


def _check(stop: Event) -> None:
    if stop.is_set():
        raise InterruptedError


def _require_room(
    homes: dict[Path, Person], request: Request, cache: Path, most: int | None
) -> None:
    sample_bytes = prod(request.patch.shape) + _INDEX_BYTES
    needed_bytes = sum(
        max(sample_bytes * min(person.count, most or person.count) - sum(_sizes(home)), 0)
        for home, person in homes.items()
    )
    free_bytes = shutil.disk_usage(cache).free
    if needed_bytes + _SPARE_BYTES > free_bytes:
        raise GazelineError(
            f"These samples need about {(needed_bytes + _SPARE_BYTES) / 1e9:.1f} GB more in "
            f"{cache.resolve()}, and {free_bytes / 1e9:.1f} GB is free. Make room, use fewer "
            "people or, for video, lower normalize.rate_hz."
        )


def _sizes(home: Path) -> Iterator[int]:
    return (path.stat().st_size for path in home.glob("*"))
