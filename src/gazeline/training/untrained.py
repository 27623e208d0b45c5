"""The network that a model's trainings start from."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from gazeline.files import digest
from gazeline.geometry.patch import PATCHES
from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.models.network import GazeNetwork
from gazeline.models.own import own_network
from gazeline.storage import layout
from gazeline.storage.settings import MODEL_NAMES, Params


def untrained_network(params: Params, ablation_key: str) -> tuple[GazeNetwork, str]:
    """The network of `model.name`, or of an ablation model, and a hash of what it was made from."""
    torch.manual_seed(params.seed)
    model = params.model
    name = params.ablation[ablation_key].name if ablation_key else model.name
    if name not in MODEL_NAMES:
        own = own_network(
            params.ablation[ablation_key], PATCHES[params.normalize.patch], model.views
        )
        return own, digest(own.architecture, *_files(Path(params.ablation[ablation_key].code)))
    network = HybridGazeNet(name, model.width, model.decoder_width, model.views)
    if model.initial_weights == "random":
        return network, digest(network.architecture, model.initial_weights)
    weights = load_file(layout.BACKBONE)
    if network.patch.channels == 1:
        weights["conv1.weight"] = weights["conv1.weight"].sum(1, keepdim=True)
    network.backbone.load_state_dict(weights)
    return network, digest(network.architecture, layout.BACKBONE)


def _files(code: Path) -> list[Path]:
    paths = (code, *sorted(code.rglob("*")))
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
