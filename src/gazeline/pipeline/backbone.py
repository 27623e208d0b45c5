"""Save the backbone's initial weights as a file, so that training works offline."""

from safetensors.numpy import save

from gazeline.files import atomic_write
from gazeline.models.imagenet import imagenet_weights
from gazeline.storage import layout
from gazeline.storage.settings import Params


def run(params: Params) -> None:
    """Write ImageNet's weights. For random ones the file holds no tensors, but DVC needs it."""
    weights = imagenet_weights() if params.model.initial_weights == "imagenet" else {}
    with atomic_write(layout.BACKBONE) as path:
        path.write_bytes(save(weights))
