"""The params that a new workspace starts with: its preset's, its dataset's and its model's."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from ruamel.yaml import YAML

from gazeline.datasets.catalogue import find_dataset, reader_names
from gazeline.datasets.dataset import Request
from gazeline.errors import GazelineError
from gazeline.storage.config.settings import MODEL_NAMES

type OtherDatasets = Sequence[tuple[str, Path | str]]  # each as its reader's name and its folder

_MIN_PEOPLE = 3  # one each to train, validate and test on
_SHIPPED_DESIGN = "hgn_uncertainty"  # as a start, it would lend its geometry to any other design


def first_params(
    workspace: Path, dataset: str, data: Path | None, preset: str, model: str | None
) -> dict[str, object]:
    """Return what differs from `params.yaml` as it ships, which is the demo under `quick`."""
    choices = YAML(typ="safe").load(Path(__file__).with_name("presets.yaml"))
    _require_one_of("dataset", dataset, ["demo", *reader_names()])
    _require_one_of("preset", preset, choices["presets"])
    if dataset == "demo" and data is not None:
        raise GazelineError("The demo reads no folder. Name your data's kind with --dataset.")
    if dataset != "demo" and data is None:
        raise GazelineError(f"The dataset {dataset} needs its folder. Give it with --data.")
    if model:
        _require_one_of("model", model, MODEL_NAMES)

    of_dataset = {} if data is None else _dataset_params(workspace, dataset, data)
    if model:
        of_dataset["model.name"] = model
    of_preset = {"preset": preset} | choices["presets"][preset]
    paper_recipe = choices["paper_recipes"].get(of_dataset.get("model.name"))
    of_model = choices["without_synthetic_eyes"] if paper_recipe else {}

    if preset == "shipped" and (dataset != "columbia" or model):
        raise GazelineError(
            "The preset shipped scales sigma on ten of Columbia's people. "
            "Give it --dataset columbia, and no --model."
        )
    if preset in ("paper", "shipped"):  # no dataset changes a published recipe
        return {**of_dataset, **of_preset, **of_model, **(paper_recipe or {})}
    if preset == "quick" and dataset == "demo":  # which is quicker still
        return {**of_dataset, **of_model}
    is_shipped_design = of_dataset.get("model.name", _SHIPPED_DESIGN) == _SHIPPED_DESIGN
    if dataset != "demo" and is_shipped_design and preset in choices["from_shipped_model"]:
        of_preset |= choices["from_shipped_model"][preset]
        of_dataset |= choices["wide_range"]
    return {**of_preset, **of_dataset, **of_model}


def other_dataset_params(workspace: Path, others: OtherDatasets) -> dict[str, dict[str, str]]:
    """Return the value of `train_on` or `test_on`, with each dataset under its folder's name."""
    entries: dict[str, dict[str, str]] = {}
    for dataset, path in others:
        # A key becomes part of a stage's name, in which DVC allows only some characters.
        key = re.sub(r"^[^a-z]+|[^a-z0-9-]+", "", Path(path).resolve().name.lower()) or dataset
        if key in entries:
            key += f"-{len(entries) + 1}"
        entries[key] = {"dataset": dataset, "path": _stored_path(workspace, Path(path))}
    return entries


def _require_one_of(kind: str, name: str, names: Collection[str]) -> None:
    if name not in names:
        raise GazelineError(f"No {kind} {name!r}. Use {', '.join(names)}.")


def _dataset_params(workspace: Path, name: str, data: Path) -> dict[str, object]:
    dataset = find_dataset(name, data, Request())
    changes = {
        "normalize.dataset": name,
        "normalize.path": _stored_path(workspace, data),
        **dataset.defaults,
    }
    folds = changes.get("split.folds")
    if changes.get("split.protocol") == "fixed":
        changes["split.folds"] = 1
    elif isinstance(folds, int):  # the folder may hold only some of the dataset's people
        changes["split.folds"] = min(folds, max(len(dataset.names), _MIN_PEOPLE))
    if any(person.role == "leaderboard" for person in dataset.people):
        changes["leaderboards"] = [name]
    return changes


def _stored_path(workspace: Path, data: Path) -> str:
    """Make a path relative inside the workspace and absolute outside, to survive a move."""
    path, root = data.resolve(), workspace.resolve()
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
