"""The names and metadata in an exported ONNX model, which its writer and its readers share."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from gazeline.errors import GazelineError
from gazeline.storage.card import CARD, TRANSFORM, check_card, read_card
from gazeline.storage.protobuf import field_values

INPUTS = ["patches", "is_right"]
HEAD_POSE_INPUT = "head_deg"  # a third input, of a model that was trained with head pose
OUTPUTS = ["gaze_deg", "sigma_deg", "landmarks_px"]

# Each entry of the card is stored in the metadata under this prefix, with its value as JSON.
METADATA_PREFIX = "gazeline."
TRANSFORM_KEY = "person_transform"  # one more entry, with the person transform's file in base64

# ONNX Runtime would load damaged weights and give wrong answers. So the entry `CHECKSUM` holds the
# SHA-256 of the whole file, taken with `BLANK_CHECKSUM` in the entry's place.
CHECKSUM = "checksum"
BLANK_CHECKSUM = "-" * 64

# In onnx.proto, these are the numbers of a model's metadata, and of an entry's key and value.
_METADATA_FIELD, _KEY_FIELD, _VALUE_FIELD = 14, 1, 2


def with_checksum(content: bytes) -> bytes:
    """Return an ONNX file's bytes with the blank checksum filled in."""
    return content.replace(BLANK_CHECKSUM.encode(), hashlib.sha256(content).hexdigest().encode())


def checksum_matches(content: bytes, checksum: str) -> bool:
    """Return whether an ONNX file's bytes are those that its checksum was taken of."""
    blanked = content.replace(checksum.encode(), BLANK_CHECKSUM.encode())
    return hashlib.sha256(blanked).hexdigest() == checksum


def is_model(path: Path) -> bool:
    """Return whether a path names an ONNX file or a model's folder."""
    return path.suffix.lower() == ".onnx" or (path / CARD).exists()


def card_of(model: Path) -> dict[str, Any]:
    """Return the card of a model's folder or of an exported ONNX file."""
    if model.is_dir():
        return read_card(model)
    try:
        return card_in(_metadata(model.read_bytes()), model)
    except DecodeError, ValueError, KeyError, TypeError:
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
    """Return the card in the metadata of the ONNX file `model`."""
    card = {
        key.removeprefix(METADATA_PREFIX): json.loads(value)
        for key, value in metadata.items()
        if key.startswith(METADATA_PREFIX)
    }
    check_card(card, model)
    return card


def _metadata(content: bytes) -> dict[str, str]:
    """Return an ONNX file's metadata. The onnx package is not part of the light install."""
    metadata = {}
    for entry in field_values(content, _METADATA_FIELD):
        key, value = (b"".join(field_values(entry, each)) for each in (_KEY_FIELD, _VALUE_FIELD))
        metadata[key.decode()] = value.decode()
    return metadata
