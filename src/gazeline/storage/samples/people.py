"""A workspace's lists of people: their roles in each fold, and those who withdrew their consent."""

from dataclasses import dataclass
from pathlib import Path

from gazeline.files import read_json, write_text
from gazeline.storage.config import layout


@dataclass(frozen=True)
class Roles:
    """The people whom one fold trains on, chooses its epoch and settings with, and is scored on."""

    train: list[str]
    validation: list[str]
    test: list[str]

    @property
    def known(self) -> list[str]:
        """These are the only people whose truth the fold may read."""
        return self.train + self.validation


def read_roles(fold: str) -> Roles:
    """Read one fold's roles, as the split stage wrote them."""
    return Roles(**read_json(layout.SPLIT)[fold])


def forgotten_people(workspace: Path = Path(), key: str = "") -> set[str]:
    """Return the names in forgotten.txt, which has one on each line.

    A person of another dataset is listed as KEY/PERSON. With `key`, only that dataset's people are
    returned, without the prefix.
    """
    path = workspace / layout.FORGOTTEN
    if not path.exists():
        return set()
    names = {line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()} - {""}
    prefix = f"{key}/" if key else ""
    return {name.removeprefix(prefix) for name in names if name.startswith(prefix)}


def add_forgotten(workspace: Path, people: set[str]) -> None:
    """Add people to forgotten.txt, from which gazeline never removes a name."""
    names = sorted(forgotten_people(workspace) | people)
    write_text(workspace / layout.FORGOTTEN, "".join(f"{name}\n" for name in names))
