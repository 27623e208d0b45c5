"""A model's card, which can be read without torch."""

from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError
from gazeline.files import read_json

FORMAT_VERSION = 1
CARD = "card.json"
TRANSFORM = "person_transform.safetensors"  # beside the card of a published model
WEIGHTS_HASH = "weights_sha256"


def read_card(folder: Path) -> dict[str, Any]:
    if not (folder / CARD).is_file():
        raise GazelineError(f"{folder} has no {CARD}. Give a model folder, such as outputs/model.")
    try:
        card: dict[str, Any] = read_json(folder / CARD)
        check_card(card, folder)
    except (ValueError, KeyError, TypeError):
        raise GazelineError(f"{folder / CARD} is damaged. Copy the model again.") from None
    return card


def check_card(card: dict[str, Any], model: Path) -> None:
    if card["format_version"] > FORMAT_VERSION:
        raise GazelineError(f"{model} is from a newer gazeline. Upgrade gazeline to read it.")
