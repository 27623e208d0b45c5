"""ResNet-18's weights from ImageNet."""

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from gazeline.errors import GazelineError

_REPOSITORY = "timm/resnet18.a1_in1k"
_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
# The weights expect pixels over a deviation of 0.226, and the backbone is given them over 0.5.
_INPUT_GAIN = 0.5 / 0.226


def imagenet_weights() -> dict[str, Tensor]:
    """For `ResNet18(64, 3)`. They are downloaded once, into Hugging Face's cache."""
    try:
        path = hf_hub_download(_REPOSITORY, "model.safetensors", revision=_REVISION)
    except OSError as error:
        raise GazelineError(
            f"Cannot download {_REPOSITORY} from Hugging Face ({type(error).__name__}). Go online, "
            "point HF_HUB_CACHE at a copy of its cache, or set model.initial_weights to random."
        ) from None
    weights = {name: value for name, value in load_file(path).items() if not name.startswith("fc.")}
    weights["conv1.weight"] = _INPUT_GAIN * weights["conv1.weight"]
    return weights
