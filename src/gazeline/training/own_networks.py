"""Load a user's own network, named `module:Class`, from the workspace. See docs/ablation.md.

`python -m gazeline.training.own_networks NAME CODE PATCH` tries one in a process of its own.
"""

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
from gazeline.storage.config.settings import AblationModel

_TRIAL_BATCH_SIZE = 3  # not 2, at which a transposed result would pass


class OwnNetwork(GazeNetwork):
    """An adapter for a module that returns (N, 2) gaze in degrees, or that and an (N, 2) sigma."""

    def __init__(self, name: str, network: nn.Module, patch: Patch, views: int) -> None:
        uses_synthetic = getattr(network, "uses_synthetic", True)
        super().__init__({"name": name}, patch=patch, views=views, uses_synthetic=uses_synthetic)
        self.network = network

    def forward(self, images: Tensor, head_deg: Tensor | None = None) -> Output:
        """Run the user's module on (N, C, H, W) images alone, and check what it returns."""
        result = self.network(images)
        parts = result if isinstance(result, tuple) else (result,)
        shapes = [tuple(getattr(part, "shape", ())) for part in parts]
        wanted = (len(images), 2)
        if shapes not in ([wanted], [wanted, wanted]):
            raise GazelineError(
                f"{self.architecture['name']} must return an (N, 2) tensor of pitch and yaw, or a "
                f"tuple of that and an (N, 2) sigma. For N = {len(images)}, it returned {shapes}."
            )
        gaze_deg = parts[0].float()
        sigma_deg = parts[1].float() if len(parts) == 2 else torch.zeros_like(gaze_deg)
        # This gives alpha the floor at 0 that HybridGazeNet's has, with a gradient everywhere.
        return Output(gaze_deg, alpha=sigma_deg.square().log1p() / 2)


def own_network(model: AblationModel, patch: Patch = EYE, views: int = 1) -> OwnNetwork:
    """Import and build a user's network, and try it once. The current folder is the workspace."""
    workspace = Path.cwd()
    code = workspace / model.code
    if not code.exists():
        raise GazelineError(f"{model.name} needs {model.code} in the workspace. Put it there.")
    modules_before = set(sys.modules)
    sys.path.insert(0, str(workspace))
    try:
        _check_name_is_free(code)
        module = pkgutil.resolve_name(model.name)()
        if not isinstance(module, nn.Module):
            raise GazelineError(f"{model.name} is not a torch.nn.Module.")
        network = OwnNetwork(model.name, module, patch, views).eval()
        network(torch.zeros(_TRIAL_BATCH_SIZE, patch.channels, patch.height_px, patch.width_px))
    except GazelineError:
        raise
    except Exception as error:
        raise GazelineError(f"{model.name} fails{_place_of(error, code)}: {error!r}") from None
    finally:
        sys.path.remove(str(workspace))
    _check_imports_are_tracked(model, set(sys.modules) - modules_before)
    return network


def _place_of(error: Exception, code: Path) -> str:
    """Name the last line of the user's code that an error passed through, if there is one."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if Path(frame.filename).is_relative_to(code):
            return f" at {Path(frame.filename).name}, line {frame.lineno}"
    return ""


def _check_name_is_free(code: Path) -> None:
    spec = importlib.util.find_spec(code.stem)
    if spec and spec.origin and not Path(spec.origin).is_relative_to(code):
        raise GazelineError(
            f"{code.stem} is the name of another Python module. Rename {code.name}."
        )


def _check_imports_are_tracked(model: AblationModel, imported: set[str]) -> None:
    """Refuse imports from elsewhere in the workspace, since DVC watches one file or package."""
    for name in sorted(imported):
        source = getattr(sys.modules[name], "__file__", None)
        place = Path(*name.split(".")).absolute()
        in_workspace = source in (f"{place}.py", str(place / "__init__.py"))
        if in_workspace and name.split(".")[0] != Path(model.code).stem:
            raise GazelineError(
                f"{model.code} imports {name}, which DVC would not watch. "
                "Put both in one package, and name the network package.module:Class."
            )


if __name__ == "__main__":
    class_name, code_path, patch_name = sys.argv[1:]
    with exit_on_error():
        own_network(AblationModel(class_name, code_path), PATCHES[patch_name])
