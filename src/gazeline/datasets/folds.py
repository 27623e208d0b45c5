"""Folds by person. A person keeps their fold for good, so that runs stay comparable."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.storage.samples.people import Roles
from gazeline.storage.samples.sample import Role
from gazeline.storage.settings import Split
from gazeline.storage.tables import cells
from gazeline.storage.tables.cells import ROW
from gazeline.storage.tables.delimited import read_delimited, write_delimited

_SCHEMA = pl.Schema({"person": pl.String, "fold": pl.Int64})


def split_people(people: list[str], settings: Split, path: Path) -> dict[int, Roles]:
    """Each fold's roles. Newcomers join the smallest fold, and are appended to the file `path`."""
    count = len(settings.folds)
    if len(people) < count:
        raise GazelineError(
            f"{count} folds need {count} people or more, and the dataset has {len(people)}. "
            f"Add people, or type: gazeline run --set split.folds={len(people)}"
        )
    listed = _read_folds(path)
    everyone = set(people)
    used = sorted(set(listed.filter(pl.col("person").is_in(people))["fold"]))
    closes_gap = len(used) == count and used != settings.folds
    if closes_gap:  # a fold has lost all its people, and split.folds has been lowered to match
        listed = listed.with_columns(pl.col("fold").replace(used, settings.folds))
    fold_of = {
        person: fold for person, fold in listed.select(*_SCHEMA).rows() if person in everyone
    }
    newcomers = sorted(everyone - set(fold_of))
    _refuse_lost_zeros(newcomers, sorted(set(listed["person"]) - everyone), path)
    sizes = Counter(fold_of.values())
    for person in newcomers:
        fold_of[person] = min(settings.folds, key=sizes.__getitem__)
        sizes[fold_of[person]] += 1
    if sorted(sizes) != settings.folds:
        raise GazelineError(
            f"{path} puts people in {len(used)} folds, but split.folds has {count}. Type "
            f"`gazeline run --set split.folds={len(used)}`, or delete {path} to deal them again."
        )

    roles = {fold: _roles(fold_of, fold, settings) for fold in settings.folds}
    if newcomers or closes_gap:
        _write_folds(path, listed, {name: fold_of[name] for name in newcomers})
    return roles


def split_fixed(roles: Mapping[str, Role | None], settings: Split, path: Path) -> dict[int, Roles]:
    """The dataset's own split. Where it has nobody to score, its last training people are."""
    if None in roles.values():
        raise GazelineError("This dataset has no split of its own. Set split.protocol to folds.")
    train, test = (
        [name for name in sorted(roles) if roles[name] == role] for role in ("train", "test")
    )
    if len(train) < 2 + (not test):
        raise GazelineError(
            f"The dataset has {len(train)} training people, and needs one to train on, one to "
            "validate on, and one to score unless it has its own. Add people."
        )
    held = max(round(settings.validation_share * len(train)), 1)
    if not test:
        count = min(held, len(train) - 2)
        train, test = train[:-count], train[-count:]
    held = min(held, len(train) - 1)
    listed = _read_folds(path)
    if newcomers := sorted(set(roles) - set(listed["person"])):
        _write_folds(path, listed, dict.fromkeys(newcomers, 0))
    return {0: Roles(train=train[:-held], validation=train[-held:], test=test)}


def listed_people(path: Path) -> set[str]:
    return set(_read_folds(path)["person"])


def listed_folds(path: Path) -> set[int]:
    return set(_read_folds(path)["fold"])


def require_listed_people(present: Iterable[str], forgotten: set[str], path: Path) -> None:
    """A model that has silently lost people would be worse, and nothing would show it."""
    listed, present = listed_people(path), set(present)
    if gone := sorted(listed - present - forgotten):
        _refuse_lost_zeros(sorted(present - listed), gone, path)
        raise GazelineError(
            f"{', '.join(gone[:10])} of {path} {'is' if len(gone) == 1 else 'are'} no longer in "
            f"the dataset. Is it all mounted? If they have left, delete their rows from {path} "
            "or, to delete what was made from them too, use `gazeline forget`."
        )


def remove_person(path: Path, person: str) -> None:
    if person in listed_people(path):
        _write_folds(path, _read_folds(path).remove(person=person), {})


def _write_folds(path: Path, listed: pl.DataFrame, newcomers: dict[str, int]) -> None:
    added = pl.DataFrame(list(newcomers.items()), _SCHEMA, orient="row")
    write_delimited(pl.concat([listed, added], how="diagonal"), path)


def _roles(fold_of: dict[str, int], fold: int, settings: Split) -> Roles:
    # Validation people come from the next folds, so that each fold has other ones.
    in_turn = sorted(fold_of, key=lambda person: (fold_of[person] - fold) % len(settings.folds))
    test = [person for person in in_turn if fold_of[person] == fold]
    rest = in_turn[len(test) :]
    if len(rest) < 2:
        raise GazelineError(
            f"Fold {fold} leaves one person, and needs one to train on and one to validate on. "
            "Add people, or raise split.folds."
        )
    held = min(max(round(settings.validation_share * len(rest)), 1), len(rest) - 1)
    return Roles(train=sorted(rest[held:]), validation=sorted(rest[:held]), test=sorted(test))


def _refuse_lost_zeros(newcomers: list[str], absent: list[str], path: Path) -> None:
    by_digits = {person.lstrip("0"): person for person in absent}
    for person in newcomers:
        if twin := by_digits.get(person.lstrip("0")):
            raise GazelineError(
                f"{path} lists {twin}, but the dataset has {person}. If a spreadsheet dropped the "
                "zeros, put them back; if they are two people, list both."
            )


def _read_folds(path: Path) -> pl.DataFrame:
    if not path.exists() or (table := read_delimited(path, key="person")).is_empty():
        return pl.DataFrame(schema=_SCHEMA)
    cells.require_columns(table, _SCHEMA, path)
    table = cells.with_numbers(table, ["fold"], path)
    cells.require_filled(table, _SCHEMA, path)
    cells.refuse(table, pl.col("fold") % 1 != 0, "fold", "is not a whole number", path)
    cells.refuse(table, ~pl.col("person").is_first_distinct(), "person", "is listed twice", path)
    return table.drop(ROW).cast({"fold": pl.Int64})
