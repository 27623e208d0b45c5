"""Save the weights that training starts from as one file, so that it works offline.

They stay NumPy arrays, so this stage needs no torch.
"""

from pathlib import Path
from typing import Any

import huggingface_hub  # which loads its parts only when they are used
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from gazeline.errors import GazelineError
from gazeline.files import atomic_write
from gazeline.models.start import Start
from gazeline.storage.card import WEIGHTS, read_card, weights_hash
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.tracking.model_uri import local_model

_REPOSITORY = "timm/resnet18.a1_in1k"
_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
# The weights expect pixels divided by a standard deviation of 0.226. Ours are divided by 0.5.
_INPUT_GAIN = 0.5 / 0.226


def run(params: Params) -> None:
    """Write the initial weights. For random ones the file holds no tensors, but DVC needs it."""
    name = params.model.initial_weights
    if params.model.starts_from_model:
        with local_model(name) as folder:
            content = _start_from(name, folder)
    elif name == "imagenet":
        content = save(imagenet_weights())
    else:
        content = save({})
    with atomic_write(layout.BACKBONE) as path:
        path.write_bytes(content)


def _start_from(name: str, folder: Path) -> bytes:
    start = Start.of_card(name, read_card(folder))
    if not (folder / WEIGHTS).is_file() or weights_hash(folder) != start.weights_sha256:
        raise GazelineError(f"The weights of {name} are missing or damaged. Copy it again.")
    return save(load_file(folder / WEIGHTS), start.metadata())


def imagenet_weights() -> dict[str, NDArray[Any]]:
    """Return the weights of `ResNet18(64, 3)`, which Hugging Face's cache keeps after one call."""
    try:
        path = huggingface_hub.hf_hub_download(_REPOSITORY, "model.safetensors", revision=_REVISION)
    except OSError as error:
        raise GazelineError(
            f"Cannot download {_REPOSITORY} from Hugging Face ({type(error).__name__}). Go online, "
            "point HF_HUB_CACHE at a copy of its cache, or set model.initial_weights to random."
        ) from None
    weights = {name: value for name, value in load_file(path).items() if not name.startswith("fc.")}
    weights["conv1.weight"] = _INPUT_GAIN * weights["conv1.weight"]
    return weights
