"""What the writer and the readers of an ONNX model agree on."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from gazeline.errors import GazelineError
from gazeline.models.card import CARD, TRANSFORM, check_card, read_card

INPUTS = ["patches", "is_right"]
OUTPUTS = ["gaze_deg", "sigma_deg", "landmarks_px"]
METADATA_PREFIX = "gazeline."  # then a key of the card, with its value as JSON

TRANSFORM_KEY = "person_transform"  # one more key, for the transform's file in base64

# Damaged weights would still load, so the file holds the hash of itself with this in its place.
CHECKSUM, BLANK_CHECKSUM = "checksum", "-" * 64


def with_checksum(content: bytes) -> bytes:
    return content.replace(BLANK_CHECKSUM.encode(), hashlib.sha256(content).hexdigest().encode())


def checksum_matches(content: bytes, checksum: str) -> bool:
    return (
        hashlib.sha256(content.replace(checksum.encode(), BLANK_CHECKSUM.encode())).hexdigest()
        == checksum
    )


def is_model(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" or (path / CARD).exists()


def card_of(model: Path) -> dict[str, Any]:
    """Of a folder or of an exported file."""
    if model.is_dir():
        return read_card(model)
    import onnx  # noqa: PLC0415 (refine seldom needs it)

    try:
        entries = onnx.load_from_string(model.read_bytes()).metadata_props
        return card_in({entry.key: entry.value for entry in entries}, model)
    except (DecodeError, ValueError, KeyError, TypeError):
        raise GazelineError(f"{model} is damaged. Export or copy it again.") from None


def transform_of(model: Path, card: Mapping[str, Any]) -> bytes | None:
    """Return the weights of a published model's person transform. Older models have none."""
    if TRANSFORM_KEY in card:
        return base64.b64decode(card[TRANSFORM_KEY])
    if "refinement_settings" not in card:
        return None
    if not (model / TRANSFORM).is_file():
        raise GazelineError(f"{model} lacks {TRANSFORM}. Copy the whole folder.")
    return (model / TRANSFORM).read_bytes()


def card_in(metadata: Mapping[str, str], model: Path) -> dict[str, Any]:
    card = {
        key.removeprefix(METADATA_PREFIX): json.loads(value)
        for key, value in metadata.items()
        if key.startswith(METADATA_PREFIX)
    }
    check_card(card, model)
    return card
