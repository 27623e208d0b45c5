"""Split a dataset's people into folds, and each fold's people into training, validation and test.

The file folds.csv lists each person's fold. People keep theirs as others join or leave, so that
runs stay comparable.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from gazeline.errors import GazelineError
from gazeline.files import digest
from gazeline.storage.config.settings import Split
from gazeline.storage.samples.people import Roles
from gazeline.storage.samples.sample import Role
from gazeline.storage.tables import cells
from gazeline.storage.tables.cells import ROW
from gazeline.storage.tables.delimited import read_delimited, write_delimited

_SCHEMA = pl.Schema({"person": pl.String, "fold": pl.Int64})


def split_people(people: list[str], settings: Split, path: Path) -> dict[int, Roles]:
    """Return the roles in each fold of a cross-validation by person.

    People whom the file `path` does not list yet join the smallest fold, and are appended to it.
    """
    fold_count = len(settings.folds)
    if len(people) < fold_count:
        raise GazelineError(
            f"{fold_count} folds need {fold_count} people or more, and the dataset has "
            f"{len(people)}. Add people, or type: gazeline run --set split.folds={len(people)}"
        )
    listed = _read_folds(path)
    is_present = pl.col("person").is_in(people)
    used = sorted(set(listed.filter(is_present)["fold"]))
    # If a fold has lost all its people and split.folds was lowered to match, close the gap.
    needs_renumbering = len(used) == fold_count and used != settings.folds
    if needs_renumbering:
        listed = listed.with_columns(pl.col("fold").replace(used, settings.folds))

    fold_of = dict(listed.filter(is_present).select("person", "fold").rows())
    newcomers = sorted(set(people) - set(fold_of))
    _refuse_lost_zeros(newcomers, sorted(set(listed["person"]) - set(people)), path)
    sizes = Counter(fold_of.values())
    for person in newcomers:
        fold_of[person] = min(settings.folds, key=lambda fold: sizes[fold])
        sizes[fold_of[person]] += 1
    if sorted(sizes) != settings.folds:
        raise GazelineError(
            f"{path} puts people in {len(used)} folds, but split.folds has {fold_count}. Type "
            f"`gazeline run --set split.folds={len(used)}`, or delete {path} to deal them again."
        )

    roles = {fold: _roles_in_fold(fold_of, fold, settings) for fold in settings.folds}
    if newcomers or needs_renumbering:
        _write_folds(path, listed, {person: fold_of[person] for person in newcomers})
    return roles


def split_fixed(roles: Mapping[str, Role | None], settings: Split, path: Path) -> dict[int, Roles]:
    """Return a dataset's own split as fold 0, and list its people in the file `path`.

    Its last training people are held out for validation. If it has no test people with labels,
    some of them are held out for testing as well.
    """
    if None in roles.values():
        raise GazelineError("This dataset has no split of its own. Set split.protocol to folds.")
    train = sorted(person for person, role in roles.items() if role == "train")
    test = sorted(person for person, role in roles.items() if role == "test")
    if len(train) < (2 if test else 3):
        raise GazelineError(
            f"The dataset has {len(train)} training people, and needs one to train on, one to "
            "validate on, and one to score unless it has its own. Add people."
        )
    held_out = _held_out_count(len(train), settings)
    if not test:
        test_count = min(held_out, len(train) - 2)
        train, test = train[:-test_count], train[-test_count:]
    validation_count = min(held_out, len(train) - 1)
    train, validation = train[:-validation_count], train[-validation_count:]
    train = _chosen_for_training(train, 0, settings)

    listed = _read_folds(path)
    newcomers = sorted(set(roles) - set(listed["person"]))
    if newcomers:
        _write_folds(path, listed, dict.fromkeys(newcomers, 0))
    return {0: Roles(train=train, validation=validation, test=test)}


def listed_people(path: Path) -> set[str]:
    """Return the people in a folds file, or nobody if there is no such file."""
    return set(_read_folds(path)["person"])


def listed_folds(path: Path) -> set[int]:
    """Return the folds that have people in a folds file."""
    return set(_read_folds(path)["fold"])


def require_listed_people(present: Iterable[str], forgotten: set[str], path: Path) -> None:
    """Refuse a dataset that lacks someone whom the folds file lists, unless they were forgotten.

    A model that had silently lost people would be worse, and nothing would show it.
    """
    listed, present = listed_people(path), set(present)
    missing = sorted(listed - present - forgotten)
    if missing:
        _refuse_lost_zeros(sorted(present - listed), missing, path)
        verb = "is" if len(missing) == 1 else "are"
        raise GazelineError(
            f"{', '.join(missing[:10])} of {path} {verb} no longer in the dataset. Is it all "
            f"mounted? If they have left, delete their rows from {path} or, to delete what was "
            "made from them too, use `gazeline forget`."
        )


def remove_person(path: Path, person: str) -> None:
    """Delete a person's row from a folds file, if it has one."""
    if person in listed_people(path):
        _write_folds(path, _read_folds(path).remove(person=person), {})


def _roles_in_fold(fold_of: dict[str, int], fold: int, settings: Split) -> Roles:
    test = [person for person in fold_of if fold_of[person] == fold]
    others = [person for person in fold_of if fold_of[person] != fold]
    if len(others) < 2:
        raise GazelineError(
            f"Fold {fold} leaves one person, and needs one to train on and one to validate on. "
            "Add people, or raise split.folds."
        )
    # The validation people come from the folds that follow, so that each fold has different ones.
    others.sort(key=lambda person: (fold_of[person] - fold) % len(settings.folds))
    count = min(_held_out_count(len(others), settings), len(others) - 1)
    train = _chosen_for_training(others[count:], fold, settings)
    return Roles(train=train, validation=sorted(others[:count]), test=sorted(test))


def _chosen_for_training(people: list[str], fold: int, settings: Split) -> list[str]:
    """Return all of a fold's training people, or as many as `train_people` allows.

    They are ranked by a hash of the fold and their name. So no label has a say, each fold has its
    own draw, and a larger number keeps those whom a smaller one chose.
    """
    count = settings.train_people
    if count is not None and count > len(people):
        raise GazelineError(
            f"split.train_people is {count}, and fold {fold} has only {len(people)} to train on. "
            "Lower it, or set it to null for all of them."
        )
    ranked = sorted(people, key=lambda person: digest(fold, person))
    return sorted(ranked[:count])


def _held_out_count(people: int, settings: Split) -> int:
    return max(round(settings.validation_share * people), 1)


def _refuse_lost_zeros(newcomers: list[str], missing: list[str], path: Path) -> None:
    """Refuse a newcomer such as 007 if 7 is missing, as after a spreadsheet has saved the file."""
    missing_by_digits = {person.lstrip("0"): person for person in missing}
    for person in newcomers:
        listed_name = missing_by_digits.get(person.lstrip("0"))
        if listed_name is not None:
            raise GazelineError(
                f"{path} lists {listed_name}, but the dataset has {person}. If a spreadsheet "
                "dropped the zeros, put them back; if they are two people, list both."
            )


def _read_folds(path: Path) -> pl.DataFrame:
    """Return the folds file with any columns that the user has added, which are kept."""
    table = read_delimited(path, key="person") if path.exists() else pl.DataFrame()
    if table.is_empty():
        return pl.DataFrame(schema=_SCHEMA)
    cells.require_columns(table, _SCHEMA, path)
    table = cells.with_numbers(table, ["fold"], path)
    cells.require_filled(table, _SCHEMA, path)
    cells.refuse(table, pl.col("fold") % 1 != 0, "fold", "is not a whole number", path)
    cells.refuse(table, ~pl.col("person").is_first_distinct(), "person", "is listed twice", path)
    return table.drop(ROW).cast({"fold": pl.Int64})


def _write_folds(path: Path, listed: pl.DataFrame, newcomers: dict[str, int]) -> None:
    added = pl.DataFrame(list(newcomers.items()), _SCHEMA, orient="row")
    write_delimited(pl.concat([listed, added], how="diagonal"), path)
