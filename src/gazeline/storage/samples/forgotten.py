"""People whose consent is withdrawn: one name a line, in a file that only ever grows."""

from pathlib import Path

from gazeline.files import write_text
from gazeline.storage import layout


def forgotten_people(workspace: Path = Path(), key: str = "") -> set[str]:
    """Of the workspace's own dataset or, as KEY/PERSON, of the one under `key`."""
    path = workspace / layout.FORGOTTEN
    lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
    names, prefix = {line.strip() for line in lines} - {""}, f"{key}/" * bool(key)
    return {name.removeprefix(prefix) for name in names if name.startswith(prefix)}


def add_forgotten(workspace: Path, people: set[str]) -> None:
    names = sorted(forgotten_people(workspace) | people)
    write_text(workspace / layout.FORGOTTEN, "".join(f"{name}\n" for name in names))
