"""How MLflow loads a published model: from safetensors, with no pickle."""

from pathlib import Path
from typing import Any

import numpy as np
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec
from numpy.typing import NDArray

from gazeline.geometry.angles import Floats
from gazeline.geometry.mirroring import View
from gazeline.geometry.patch import Patch
from gazeline.models.bundle import load_model
from gazeline.models.prediction import estimate_patches

_OUTPUTS = (((-1, 2), "gaze_deg"), ((-1, 2), "sigma_deg"), ((-1,), "quality"))


def signature(patch: Patch) -> ModelSignature:
    """Describe the inputs and outputs of a model that reads `patch`."""
    inputs = [
        TensorSpec(np.dtype("uint8"), (-1, *patch.shape), "patches"),
        TensorSpec(np.dtype("bool"), (-1,), "is_right"),
    ]
    outputs = [TensorSpec(np.dtype("float64"), *output) for output in _OUTPUTS]
    return ModelSignature(Schema(list(inputs)), Schema(list(outputs)))


def example(patch: Patch) -> dict[str, NDArray[Any]]:
    """Return one blank eye, with which MLflow checks that a logged model runs."""
    return {"patches": np.zeros((1, *patch.shape), np.uint8), "is_right": np.zeros(1, bool)}


class _Model:
    def __init__(self, folder: Path) -> None:
        self._network, _ = load_model(folder)

    def predict(self, inputs: dict[str, NDArray[Any]]) -> dict[str, Floats]:
        view = View(inputs["is_right"], np.zeros(len(inputs["is_right"])))
        estimates = estimate_patches(self._network, inputs["patches"], view)
        return {name: getattr(estimates, name) for _, name in _OUTPUTS}


def _load_pyfunc(data_path: str) -> _Model:
    """Load a model's folder. MLflow looks for a function of this name."""
    return _Model(Path(data_path))
