"""Add models to a workspace's ablation, and run it."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError
from gazeline.storage.config import layout
from gazeline.storage.config.designs import DESIGNS
from gazeline.storage.config.settings import MODEL_NAMES, MODELS_PATH, OWN_NAME, AblationModel
from gazeline.storage.params import load_params
from gazeline.workspace.run import run_workspace
from gazeline.workspace.upgrade import upgrade_workspace


def run_ablation(folder: Path | str = ".", models: Sequence[str] = ()) -> dict[str, Any]:
    """Add models to the ablation in `params.yaml`, run the pipeline, and return its metrics.

    Each of `models` is a built-in name or `module:Class`. With none, every built-in model that
    reads the workspace's patch is added.
    """
    upgrade_workspace(folder)
    params = load_params(Path(folder) / layout.PARAMS)
    alike = [name for name in MODEL_NAMES if DESIGNS[name].patch == params.normalize.patch]
    added = [_ablation_model(Path(folder), name) for name in models or alike]
    ablation = {
        ablation_model.key: asdict(ablation_model)
        for ablation_model in (*params.ablation.values(), *added)
        if ablation_model.name != params.model.name  # the pipeline trains that one anyway
    }
    return run_workspace(folder, {"ablation": ablation})


def _ablation_model(folder: Path, name: str) -> AblationModel:
    if name in MODEL_NAMES:
        return AblationModel(name, MODELS_PATH)
    own = OWN_NAME.fullmatch(name)
    if not own:
        raise GazelineError(
            f"No model {name!r}. Use {', '.join(MODEL_NAMES)}, or module:Class for your own, "
            "such as my_net:Net for the class Net in my_net.py."
        )
    module = own[1]
    return AblationModel(name, module if (folder / module).is_dir() else f"{module}.py")
