"""How MLflow runs a published model on patches. It is loaded from safetensors, with no pickle.

`inference.serving` adds whole pictures. An MLflow signature of tensors would make every input a
required one, so the model has none, and checks its inputs itself.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from mlflow.exceptions import MlflowException
from numpy.typing import NDArray

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.geometry.mirroring import View
from gazeline.geometry.patch import Image, Patch
from gazeline.models.bundle import load_model
from gazeline.models.prediction import estimate_patches

LOADER_MODULE = "gazeline.inference.serving"

_OUTPUTS = ("gaze_deg", "sigma_deg", "quality")


def example(patch: Patch) -> dict[str, NDArray[Any]]:
    """Return one blank eye, with which MLflow checks that a logged model runs."""
    return {"patches": np.zeros((1, *patch.shape), np.uint8), "is_right": np.zeros(1, bool)}


class PatchModel:
    """This model takes `patches`, `is_right` and, optionally, `head_deg`."""

    def __init__(self, folder: Path) -> None:
        self._network, _ = load_model(folder)

    def predict(self, inputs: Mapping[str, Any]) -> dict[str, Floats]:
        """Return each patch's gaze, sigma and quality."""
        patches = as_bytes(_array(inputs, "patches", (None, *self._network.patch.shape)), "patches")
        is_right = _array(inputs, "is_right", (len(patches),))
        if not np.isin(is_right, (0, 1)).all():
            raise GazelineError("is_right must be true or false for each patch.")
        head_deg = _array(inputs, "head_deg", (len(patches), 2)) if "head_deg" in inputs else None
        view = View(is_right.astype(bool), np.zeros(len(patches)))
        estimates = estimate_patches(self._network, patches, view, head_deg)
        return {name: getattr(estimates, name) for name in _OUTPUTS}


def as_bytes(levels: NDArray[Any], name: str) -> Image:
    """Return an array of pixels as bytes, which JSON does not keep it as."""
    is_numeric = levels.dtype.kind in "uif"
    if not is_numeric or not np.array_equal(levels, levels.clip(0, 255).round()):
        raise GazelineError(f"The pixels of {name} must be whole numbers from 0 to 255.")
    return levels.astype(np.uint8)


@contextmanager
def refusing_bad_requests() -> Iterator[None]:
    """Turn a `GazelineError` into the error whose message MLflow's server passes to its client."""
    try:
        yield
    except GazelineError as error:
        raise MlflowException.invalid_parameter_value(str(error)) from None


def _array(inputs: Mapping[str, Any], name: str, shape: tuple[int | None, ...]) -> Floats:
    """Return an input as numbers of this shape, whose first axis may be None for any length."""
    wanted = "×".join("N" if size is None else str(size) for size in shape)
    refusal = GazelineError(f"The input {name} must be an array of {wanted} numbers.")
    try:
        values = np.asarray(inputs[name], float)
    except KeyError, TypeError, ValueError:
        raise refusal from None
    if values.ndim == 0 or values.shape[1:] != shape[1:] or shape[0] not in (None, len(values)):
        raise refusal
    return values


def _load_pyfunc(data_path: str) -> PatchModel:
    """Load a model that version 0.1 registered, since it names this module as its loader."""
    return PatchModel(Path(data_path))
