"""Add models to a workspace's ablation, and run it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError
from gazeline.storage.config import layout
from gazeline.storage.config.designs import DESIGNS
from gazeline.storage.config.settings import (
    MAX_SEEDS,
    MODEL_NAMES,
    MODELS_PATH,
    OWN_NAME,
    AblationModel,
)
from gazeline.storage.params import load_params, parse_assignments
from gazeline.workspace.run import run_workspace
from gazeline.workspace.upgrade import upgrade_workspace


def run_ablation(
    folder: Path | str = ".",
    models: Sequence[str] = (),
    seeds: int | None = None,
    *,
    keep_start: bool = False,
) -> dict[str, Any]:
    """Add models to the ablation in `params.yaml`, run the pipeline, and return its metrics.

    Args:
        folder: The workspace.
        models: Built-in names or `module:Class`. Settings of a model's own may follow its name, as
            in "hgn,loss.heatmap_weight=1". With none, every built-in model that reads the
            workspace's patch is added, unless `seeds` is given for an ablation that has models.
        seeds: With how many seeds to train every model. By default, as many as before.
        keep_start: Whether these models start from the gaze model that the workspace starts from.
            By default they get random weights in its place, and so does a second copy of the
            workspace's own design, so that the designs meet on equal terms.
    """
    upgrade_workspace(folder)
    ablation = ablation_with(Path(folder), models, seeds, keep_start=keep_start)
    return run_workspace(folder, {"ablation": ablation})


def ablation_with(
    folder: Path, models: Sequence[str], seeds: int | None, *, keep_start: bool = False
) -> dict[str, Any]:
    """Return the param `ablation` with these models added, and an entry for each of their seeds."""
    params = load_params(folder / layout.PARAMS)
    only_changes_seeds = seeds is not None and bool(params.ablation)
    if not models and not only_changes_seeds:
        models = [name for name in MODEL_NAMES if DESIGNS[name].patch == params.normalize.patch]
    if seeds is None:
        seeds = 1 + max(model.repeat for model in params.compared_models.values())
    if not 1 <= seeds <= MAX_SEEDS:
        raise GazelineError(f"The number of seeds must be from 1 to {MAX_SEEDS}.")

    has_start = params.model.starts_from_model
    if keep_start and not has_start:
        raise GazelineError("There is no start to keep: model.initial_weights names no gaze model.")
    added = [_parse_model(folder, text, keep_start) for text in models]
    if added and has_start and not keep_start:
        added.append(replace(params.own_model, keeps_start=False))

    entries = {}
    for model in (*params.compared_models.values(), *added):
        for repeat in range(seeds):
            entry = replace(model, repeat=repeat, keeps_start=model.keeps_start and has_start)
            if entry != params.own_model:  # the pipeline trains that one anyway
                entries[entry.key] = {name: value for name, value in asdict(entry).items() if value}
    return entries


def _parse_model(folder: Path, text: str, keeps_start: bool) -> AblationModel:
    """Read a model's name and any settings, as in "hgn,loss.heatmap_weight=1,train.epochs=9"."""
    name, *assignments = text.split(",")
    code = _code_of(folder, name)
    settings: dict[str, dict[str, Any]] = {}
    for key, value in parse_assignments(assignments).items():
        section, _, setting = key.partition(".")
        settings.setdefault(section, {})[setting] = value
    try:
        return AblationModel(name, code, settings, keeps_start)
    except ValueError as error:
        raise GazelineError(f"In {text}, the {error}.") from None


def _code_of(folder: Path, name: str) -> str:
    """Return the file or folder that DVC is to watch for a model."""
    if name in MODEL_NAMES:
        return MODELS_PATH
    own = OWN_NAME.fullmatch(name)
    if not own:
        raise GazelineError(
            f"No model {name!r}. Use {', '.join(MODEL_NAMES)}, or module:Class for your own, "
            "such as my_net:Net for the class Net in my_net.py."
        )
    module = own[1]
    return module if (folder / module).is_dir() else f"{module}.py"
