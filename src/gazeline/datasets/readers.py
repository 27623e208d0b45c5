"""The datasets that lie in a folder, by name."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gazeline.datasets import columbia, table
from gazeline.errors import GazelineError
from gazeline.progress import say
from gazeline.storage.store import Sample, Skipped, Source, Store, list_skipped, write_store

_READERS = {
    "columbia": (columbia.SOURCE, columbia.read),
    "table": (table.SOURCE, table.read),
}


def open_dataset(name: str, folder: Path) -> tuple[Source, Iterator[Sample | Skipped]]:
    """Refuse a wrong folder at once. No image is read until the samples are."""
    if name not in _READERS:
        raise GazelineError(f"No reader for the dataset {name!r}. Use {' or '.join(_READERS)}.")
    source, read = _READERS[name]
    return source, read(folder)


def store_samples(folder: Path, source: Source, items: Iterable[Sample | Skipped]) -> Store:
    """Write a store, and say what went into it and what did not."""
    store = write_store(folder, source, items)
    say(f"  {len(store)} {'synthetic ' if source.synthetic else ''}eyes from {source.name}")
    if store.skipped:
        say(f"Files skipped: {len(store.skipped)}\n{list_skipped(store.skipped)}")
    return store
