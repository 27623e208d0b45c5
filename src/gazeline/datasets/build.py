"""Read a dataset into a sample store, with one person on each core.

Each person's samples are written to a shard in a cache, under a hash of their files, the request
and the code that reads them. A person is read again only when one of those changes. A person who
is listed in parts has a shard for each.
"""

import ast
import itertools
import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from importlib.util import find_spec, resolve_name
from pathlib import Path
from threading import Event

import numpy as np

from gazeline.datasets.dataset import Dataset, Items, Person, Request
from gazeline.errors import GazelineError, UnusableError
from gazeline.files import digest, read_json, write_json
from gazeline.geometry.patch import Patch
from gazeline.machine import core_count
from gazeline.progress import say, track
from gazeline.storage.samples.sample import Sample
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
_INDEX_BYTES_PER_SAMPLE = 100
_ONLY_MESSAGES = {"gazeline.errors", "gazeline.progress"}  # They change no sample.


def build_store(dataset: Dataset, request: Request, folder: Path, cache: Path) -> Store:
    """Write a dataset's samples to a store in `folder`, and keep each person's shard in `cache`.

    Raises:
        GazelineError: A file is damaged, too many images are unusable, or the disk is too full.
    """
    shards = write_shards(dataset, request, cache)
    check_skipped_share([shard for _, shard in shards], dataset.max_skipped_share)
    source = replace(dataset.source, differences=[*dataset.source.differences, *dataset.caveats])
    gather_store(folder, source, request.patch, shards)
    store = Store(folder)
    log_summary(store)
    return store


def write_shards(
    dataset: Dataset, request: Request, cache: Path, max_samples: int | None = None
) -> list[tuple[Path, Shard]]:
    """Bring each person's shard up to date, and delete those of people who have left the dataset.

    Args:
        dataset: The people to read.
        request: What the dataset was opened with.
        cache: The folder of shards.
        max_samples: The most samples to read of each person.

    Returns:
        For each person, the path of their shard's files without a suffix, and the shard.
    """
    if dataset.notice:
        say(dataset.notice)
    for caveat in dataset.caveats:
        say(caveat)
    cache.mkdir(parents=True, exist_ok=True)
    _require_disk_space(dataset, request.patch, cache, max_samples)
    code = digest(*shard_code(dataset.reader).values())
    recipe = digest(asdict(replace(request, face_model=None)), max_samples, code)
    stop = Event()

    def update_shard(person: Person) -> tuple[Path, Shard]:
        items = itertools.islice(_checked_items(person, request.patch, stop), max_samples)
        folder = _shard_folder(cache, person)
        folder.mkdir(parents=True, exist_ok=True)
        hashes = _hash_files(person, folder / _HASHES, stop)
        stem = folder / digest(recipe, person.name, person.role, person.facts, hashes)
        return stem, _load_or_write_shard(stem, person, items)

    # Threads are enough, since decoding, warping and hashing all release the GIL.
    with ThreadPoolExecutor(core_count()) as pool:
        try:
            jobs = [pool.submit(update_shard, person) for person in dataset.people]
            shards = [job.result() for job in track(jobs, "cutting patches")]
        finally:
            stop.set()
    _delete_other_folders(cache, dataset)
    return shards


def person_cache(cache: Path, person: str) -> Path:
    """Return the folder in `cache` that holds a person's shards."""
    return cache / digest(person)[:16]


def _shard_folder(cache: Path, person: Person) -> Path:
    folder = person_cache(cache, person.name)
    return folder if person.part is None else folder / digest(person.part)[:16]


def _delete_other_folders(cache: Path, dataset: Dataset) -> None:
    """Delete the shards of the people, and of the parts, that have left the dataset."""
    kept = {_shard_folder(cache, person) for person in dataset.people}
    parents = {cache, *(folder.parent for folder in kept)}
    for parent in parents:
        for path in set(parent.iterdir()) - kept - parents:
            _delete(path)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def shard_code(reader: str | None) -> dict[str, Path]:
    """Return the source file of each module that decides what a reader's shards hold.

    Those are this module, the reader, the shard writer, and all of gazeline that the last two
    import, directly or not. The imports are followed here so that a new reader needs no list.
    """
    files = {__name__: Path(__file__)}
    pending = [write_shard.__module__]
    if reader is not None:
        pending.append(reader)
    while pending:
        module = pending.pop()
        if module in files or module in _ONLY_MESSAGES:
            continue
        spec = find_spec(module)
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(module)
        files[module] = Path(spec.origin)
        pending += _gazeline_imports(files[module], spec.parent)
    return dict(sorted(files.items()))


def _gazeline_imports(path: Path, package: str | None) -> list[str]:
    """Return the modules of gazeline that a source file imports, inside functions too."""
    modules = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                submodule = f"{parent}.{alias.name}"
                modules.append(submodule if _is_gazeline_module(submodule) else parent)
    return [module for module in modules if _is_gazeline_module(module)]


def _is_gazeline_module(name: str) -> bool:
    try:
        return name.split(".", maxsplit=1)[0] == "gazeline" and find_spec(name) is not None
    except ModuleNotFoundError:  # The name is of something inside a module.
        return False


def _load_or_write_shard(stem: Path, person: Person, items: Items) -> Shard:
    description = stem.with_suffix(".json")
    if all(stem.with_suffix(suffix).exists() for suffix in (".json", PATCHES, INDEX)):
        return Shard.from_json(read_json(description))
    # The old shard is unlinked and not written over, since a store may hold hard links to it.
    for path in list(stem.parent.iterdir()):
        if path.name != _HASHES:
            _delete(path)
    shard = replace(write_shard(stem, person.name, person.role, items), part=person.part)
    write_json(description, asdict(shard))  # It comes last, as the sign that the shard is whole.
    return shard


def _hash_files(person: Person, hash_cache: Path, stop: Event) -> list[tuple[str, str | None]]:
    """Return the name and hash of each of a person's files, with None for a missing one.

    The names are relative, so that moving a dataset changes nothing. A file is read only if its
    inode, size or times are not in `hash_cache`.
    """
    known = read_json(hash_cache) if hash_cache.exists() else {}
    root = Path(os.path.commonpath(person.files)).parent if person.files else Path()
    hashes, by_stamp = [], {}
    for path in person.files:
        _raise_if_stopped(stop)
        file_hash = None
        if path.is_file():
            stat = path.stat()
            stamp = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            file_hash = known[stamp] if stamp in known else digest(path)
            by_stamp[stamp] = file_hash
        hashes.append((path.relative_to(root).as_posix(), file_hash))
    write_json(hash_cache, by_stamp)
    return hashes


def _checked_items(person: Person, patch: Patch, stop: Event) -> Items:
    """Yield what a reader gives for a person, and name the mistakes that a new reader may make."""
    try:
        for item in person.read():
            _raise_if_stopped(stop)
            if isinstance(item, Sample):
                _check_sample(item, person, patch)
            yield item
    except UnusableError as reason:
        raise GazelineError(
            f"A file of {person.name} cannot be used: {reason}. To name it and go on, the reader "
            "must catch UnusableError and yield Skipped."
        ) from None


def _check_sample(sample: Sample, person: Person, patch: Patch) -> None:
    """Refuse a sample that would corrupt the store, which keeps patches as bare bytes."""
    if sample.patch.shape != patch.shape or sample.patch.dtype != np.uint8:
        raise GazelineError(
            f"The reader gave {sample.patch.dtype} of shape {sample.patch.shape} for {sample.image}"
            f", but {patch} are uint8 of shape {patch.shape}. Pass request.patch to cut_patch."
        )
    if sample.person != person.name:
        raise GazelineError(
            f"The reader gave a sample of {sample.person!r} for the person {person.name!r}."
        )


def _raise_if_stopped(stop: Event) -> None:
    """End a worker thread after another has failed, or after Ctrl-C."""
    if stop.is_set():
        raise InterruptedError


def _require_disk_space(
    dataset: Dataset, patch: Patch, cache: Path, max_samples: int | None
) -> None:
    sample_bytes = math.prod(patch.shape) + _INDEX_BYTES_PER_SAMPLE
    needed_bytes = _SPARE_BYTES
    for person in dataset.people:
        count = person.count if max_samples is None else min(person.count, max_samples)
        cached = _shard_folder(cache, person).glob("*")
        needed_bytes += max(count * sample_bytes - sum(path.stat().st_size for path in cached), 0)
    free_bytes = shutil.disk_usage(cache).free
    if needed_bytes > free_bytes:
        raise GazelineError(
            f"These samples need about {needed_bytes / 1e9:.1f} GB more in {cache.resolve()}, and "
            f"{free_bytes / 1e9:.1f} GB is free. Make room, use fewer people or, for video, lower "
            "normalize.rate_hz."
        )
