"""The backbone's first weights, as a file, so that training works offline."""

from gazeline.models.imagenet import imagenet_weights
from gazeline.models.tensors import save_tensors
from gazeline.storage import layout
from gazeline.storage.settings import Params


def run(params: Params) -> None:
    is_random = params.model.initial_weights == "random"
    save_tensors({} if is_random else imagenet_weights(), layout.BACKBONE)
