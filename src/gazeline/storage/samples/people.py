"""Lists of people."""

from dataclasses import dataclass
from pathlib import Path

from gazeline.files import read_json, write_text
from gazeline.storage import layout


@dataclass(frozen=True)
class Roles:
    train: list[str]
    validation: list[str]
    test: list[str]

    @property
    def known(self) -> list[str]:
        """The only people whose truth a fold may read."""
        return self.train + self.validation


def read_roles(fold: str) -> Roles:
    return Roles(**read_json(layout.SPLIT)[fold])


def forgotten_people(workspace: Path = Path(), key: str = "") -> set[str]:
    """Of the workspace's own dataset or, as KEY/PERSON, of the one under `key`."""
    path = workspace / layout.FORGOTTEN
    lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
    names, prefix = {line.strip() for line in lines} - {""}, f"{key}/" * bool(key)
    return {name.removeprefix(prefix) for name in names if name.startswith(prefix)}


def add_forgotten(workspace: Path, people: set[str]) -> None:
    names = sorted(forgotten_people(workspace) | people)
    write_text(workspace / layout.FORGOTTEN, "".join(f"{name}\n" for name in names))
