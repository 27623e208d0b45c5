"""The params that a new workspace starts with: its preset's, its dataset's and its model's."""

import re
from collections.abc import Sequence
from pathlib import Path

from ruamel.yaml import YAML

from gazeline.datasets.catalogue import find_dataset, reader_names
from gazeline.datasets.dataset import Request
from gazeline.errors import GazelineError
from gazeline.storage.settings import MODEL_NAMES

Others = Sequence[tuple[str, Path | str]]


def first_params(
    workspace: Path, dataset: str, data: Path | None, preset: str, model: str | None
) -> dict[str, object]:
    """What differs from params.yaml as it ships, which is the demo under `quick`."""
    choices = YAML(typ="safe").load(Path(__file__).with_name("presets.yaml"))
    for kind, name, names in (
        ("dataset", dataset, ["demo", *reader_names()]),
        ("preset", preset, choices["presets"]),
        ("model", model or MODEL_NAMES[0], MODEL_NAMES),
    ):
        if name not in names:
            raise GazelineError(f"No {kind} {name!r}. Use {', '.join(names)}.")
    if (dataset == "demo") != (data is None):
        raise GazelineError(
            "The demo reads no folder. Name your data's kind with --dataset."
            if data
            else f"The dataset {dataset} needs its folder. Give it with --data."
        )
    own = {} if data is None else _of_dataset(workspace, dataset, data)
    own |= {"model.name": model} if model else {}
    name = str(own.get("model.name"))
    plain = choices["without_synthetic_eyes"] if name in choices["paper_recipes"] else {}
    of_preset = {"preset": preset} | choices["presets"][preset]
    if preset == "paper":  # whose recipe no dataset shortens
        return {**own, **of_preset, **plain, **choices["paper_recipes"].get(name, {})}
    return {**(of_preset if data or preset != "quick" else {}), **own, **plain}


def keyed(workspace: Path, others: Others) -> dict[str, dict[str, str]]:
    """Each under its folder's name, as far as DVC allows that in a stage's."""
    entries: dict[str, dict[str, str]] = {}
    for dataset, path in others:
        key = re.sub(r"^[^a-z]+|[^a-z0-9-]+", "", Path(path).resolve().name.lower()) or dataset
        key += f"-{len(entries) + 1}" * (key in entries)
        entries[key] = {"dataset": dataset, "path": _place(workspace, Path(path))}
    return entries


def _of_dataset(workspace: Path, name: str, data: Path) -> dict[str, object]:
    dataset = find_dataset(name, data, Request())
    changes = {
        "normalize.dataset": name,
        "normalize.path": _place(workspace, data),
        **dataset.defaults,
    }
    if changes.get("split.protocol") == "fixed":
        changes["split.folds"] = 1
    elif isinstance(folds := changes.get("split.folds"), int):
        # Some of a dataset's people will do. Three are the fewest to train, validate and test.
        changes["split.folds"] = min(folds, max(len(dataset.people), 3))
    if any(person.role == "leaderboard" for person in dataset.people):
        changes["leaderboards"] = [name]
    return changes


def _place(workspace: Path, data: Path) -> str:
    """Either way, the workspace can be moved and still find its data."""
    path, root = data.resolve(), workspace.resolve()
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
