"""Save and load a model: a folder that holds safetensors weights and a JSON card."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file

from gazeline.errors import GazelineError
from gazeline.files import write_json
from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.models.network import GazeNetwork
from gazeline.models.tensors import save_tensors
from gazeline.storage.card import (
    CARD,
    FORMAT_VERSION,
    WEIGHTS,
    WEIGHTS_HASH,
    read_card,
    weights_hash,
)


def save_model(network: GazeNetwork, folder: Path, facts: Mapping[str, object]) -> None:
    """Write a network's weights, and a card with what is needed to load them and with `facts`."""
    save_tensors(network.state_dict(), folder / WEIGHTS)
    card = {
        "format_version": FORMAT_VERSION,
        "architecture": network.architecture,
        "preprocessing": asdict(network.patch),
        WEIGHTS_HASH: weights_hash(folder),
    }
    write_json(folder / CARD, card | dict(facts))


def load_model(folder: Path, needs: Iterable[str] = ()) -> tuple[HybridGazeNet, dict[str, Any]]:
    """Return a saved network, ready to predict, and its card, which must have the keys `needs`."""
    card = read_card(folder)
    try:
        network = _build_network(folder, card)
        found_hash = weights_hash(folder)
        card.setdefault(WEIGHTS_HASH, found_hash)  # older cards have none
        if card[WEIGHTS_HASH] != found_hash:
            raise ValueError("the weights are not those that the card was written for")
        network.load_state_dict(load_file(folder / WEIGHTS))
    except (ValueError, KeyError, TypeError, RuntimeError, FileNotFoundError, SafetensorError):
        raise GazelineError(
            f"{folder} is damaged: {CARD} and {WEIGHTS} do not make a model. Copy it again."
        ) from None
    for key in needs:
        if key not in card:
            raise GazelineError(f"{folder / CARD} lacks {key}. Use a published outputs/model.")
    return network.eval(), card


def _build_network(folder: Path, card: Mapping[str, Any]) -> HybridGazeNet:
    if ":" in card["architecture"]["name"]:  # a user's own network, named module:Class
        raise GazelineError(f"{folder} needs its author's code, and a model never runs code.")
    network = HybridGazeNet(**card["architecture"])
    if card["preprocessing"] != asdict(network.patch):
        raise GazelineError(
            f"{folder} needs patches cut as {card['preprocessing']}, "
            f"but gazeline cuts them as {asdict(network.patch)}. Train the model again."
        )
    return network
