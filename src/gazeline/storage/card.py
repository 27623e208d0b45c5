"""Read a model's card, the JSON that says what it is and how it was made, without torch."""

import hashlib
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError
from gazeline.files import PACKAGE, read_json

FORMAT_VERSION = 2  # version 1 has no choice of backbone, and no head pose
CARD = "card.json"
WEIGHTS = "model.safetensors"
TRANSFORM = "person_transform.safetensors"  # lies beside the card of a published model
WEIGHTS_HASH = "weights_sha256"  # a key of the card

SHIPPED = PACKAGE / "shipped"  # the folder of the model that comes with gazeline
SHIPPED_MODEL = SHIPPED / "gaze.onnx"  # the same model, exported


def read_card(folder: Path) -> dict[str, Any]:
    """Return the card in a model's folder. Refuse one that is missing, damaged or too new."""
    if not (folder / CARD).is_file():
        raise GazelineError(f"{folder} has no {CARD}. Give a model folder, such as outputs/model.")
    try:
        card: dict[str, Any] = read_json(folder / CARD)
        check_card(card, folder)
    except (ValueError, KeyError, TypeError):
        raise GazelineError(f"{folder / CARD} is damaged. Copy the model again.") from None
    return card


def weights_hash(folder: Path) -> str:
    """Return the SHA-256 of a model's weights file."""
    with (folder / WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_card(card: dict[str, Any], model: Path) -> None:
    """Refuse a card that a newer gazeline wrote. The message names `model`."""
    if card["format_version"] > FORMAT_VERSION:
        raise GazelineError(f"{model} is from a newer gazeline. Upgrade gazeline to read it.")
