"""What the writer and the reader of an ONNX model agree on."""

import hashlib

INPUTS = ["patches", "is_right"]
OUTPUTS = ["gaze_deg", "sigma_deg", "landmarks_px"]
METADATA_PREFIX = "gazeline."  # then a key of the card, with its value as JSON

# Damaged weights would still load, so the file holds the hash of itself with this in its place.
CHECKSUM, BLANK = "checksum", "-" * 64


def sealed(content: bytes) -> bytes:
    return content.replace(BLANK.encode(), hashlib.sha256(content).hexdigest().encode())


def is_whole(content: bytes, checksum: str) -> bool:
    return (
        hashlib.sha256(content.replace(checksum.encode(), BLANK.encode())).hexdigest() == checksum
    )
