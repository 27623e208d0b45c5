"""A researcher's own network, named `module:Class`, from the workspace."""

import importlib.util
import pkgutil
import sys
import traceback
from pathlib import Path

import torch
from torch import Tensor, nn

from gazeline.errors import GazelineError, exit_on_error
from gazeline.geometry.patch import EYE, PATCHES, Patch
from gazeline.models.network import GazeNetwork, Output
from gazeline.storage.settings import AblationModel

_TRIAL_BATCH = 3


class OwnNetwork(GazeNetwork):
    def __init__(self, name: str, network: nn.Module, patch: Patch, views: int) -> None:
        uses_synthetic = getattr(network, "uses_synthetic", True)
        super().__init__({"name": name}, patch=patch, views=views, uses_synthetic=uses_synthetic)
        self.network = network

    def forward(self, patches: Tensor) -> Output:
        result = self.network(patches)
        parts = result if isinstance(result, tuple) else (result,)
        shapes = [tuple(getattr(part, "shape", ())) for part in parts]
        if shapes not in ([(len(patches), 2)], [(len(patches), 2)] * 2):
            raise GazelineError(
                f"{self.architecture['name']} must return an (N, 2) tensor of pitch and yaw, or a "
                f"tuple of that and an (N, 2) sigma. For N = {len(patches)}, it returned {shapes}."
            )
        gaze_deg = parts[0].float()
        sigma_deg = parts[1].float() if len(parts) == 2 else torch.zeros_like(gaze_deg)
        # The floor under alpha that HybridGazeNet has, with a gradient everywhere.
        return Output(gaze_deg, alpha=sigma_deg.square().log1p() / 2)


def own_network(ablation_model: AblationModel, patch: Patch = EYE, views: int = 1) -> OwnNetwork:
    """Import, build and try the network. The current folder is the workspace."""
    root = Path.cwd()
    code = root / ablation_model.code
    if not code.exists():
        raise GazelineError(
            f"{ablation_model.name} needs {ablation_model.code} in the workspace. Put it there."
        )
    before = set(sys.modules)
    sys.path.insert(0, str(root))
    try:
        _require_own_name(code)
        made = pkgutil.resolve_name(ablation_model.name)()
        if not isinstance(made, nn.Module):
            raise GazelineError(f"{ablation_model.name} is not a torch.nn.Module.")
        network = OwnNetwork(ablation_model.name, made, patch, views).eval()
        network(torch.zeros(_TRIAL_BATCH, patch.channels, patch.height_px, patch.width_px))
    except GazelineError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).is_relative_to(code)]
        where = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        raise GazelineError(f"{ablation_model.name} fails{where}: {error!r}") from None
    finally:
        sys.path.remove(str(root))
    _require_tracked(ablation_model, set(sys.modules) - before)
    return network


def _require_own_name(code: Path) -> None:
    spec = importlib.util.find_spec(code.stem)
    if spec and spec.origin and not Path(spec.origin).is_relative_to(code):
        raise GazelineError(
            f"{code.stem} is the name of another Python module. Rename {code.name}."
        )


def _require_tracked(ablation_model: AblationModel, imported: set[str]) -> None:
    """DVC watches one file or package, so a result must depend on nothing beside it."""
    for name in sorted(imported):
        source = getattr(sys.modules[name], "__file__", None) or ""
        place = Path(*name.split(".")).absolute()
        in_workspace = source in (f"{place}.py", str(place / "__init__.py"))
        if in_workspace and name.split(".")[0] != Path(ablation_model.code).stem:
            raise GazelineError(
                f"{ablation_model.code} imports {name}, which DVC would not watch. "
                "Put both in one package, and name the network package.module:Class."
            )


if __name__ == "__main__":
    with exit_on_error():
        own_network(AblationModel(*sys.argv[1:3]), PATCHES[sys.argv[3]])
