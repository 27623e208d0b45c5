"""This module keeps the ONNX form of the last few models that were used from their folders.

Converting a folder takes seconds, and needs torch. The result waits in the user's cache folder,
under a hash of the model and of the code that converts it, so it can never be out of date.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import pooch

from gazeline import __version__
from gazeline.files import code_digest, digest
from gazeline.storage.card import CARD, WEIGHTS, read_card

FOLDER_VARIABLE = "GAZELINE_MODEL_CACHE"

_SUFFIX = ".converted"
_MAX_KEPT = 4  # the largest networks take about 100 MB each
_CONVERTING_CODE = ("geometry", "models", "inference/tracing.py", "storage/onnx_metadata.py")
# Each file starts with the hash of the rest, which shows if it was cut short or damaged.
_HASH_BYTES = hashlib.sha256().digest_size


def converted(folder: Path) -> bytes:
    """Return a published model as ONNX. If the cache cannot be used, it only takes longer."""
    read_card(folder)  # so that a wrong folder is refused without the wait for torch
    with suppress(OSError):
        with _entry(folder).open("rb") as file:
            checksum, content = file.read(_HASH_BYTES), file.read()
        if hashlib.sha256(content).digest() == checksum:
            return content

    from gazeline.inference.tracing import to_onnx  # noqa: PLC0415 (it imports torch)

    entry = _entry(folder)
    content = to_onnx(folder)
    if _entry(folder) == entry:  # or else a run has replaced the model meanwhile
        with suppress(OSError):
            _keep(content, entry)
    return content


def conversions_folder() -> Path:
    """Return the folder that holds the converted models."""
    return Path(os.environ.get(FOLDER_VARIABLE) or pooch.os_cache("gazeline") / "models")


def discard_conversions() -> None:
    """Delete all converted models, since they are copies of their weights."""
    for path in _entries():
        path.unlink(missing_ok=True)


def _entries() -> list[Path]:
    return list(conversions_folder().glob(f"*{_SUFFIX}"))


def _entry(folder: Path) -> Path:
    files = [path for path in (folder / CARD, folder / WEIGHTS) if path.is_file()]
    key = digest(*files, __version__, code_digest(*_CONVERTING_CODE))
    return conversions_folder() / f"{key}{_SUFFIX}"


def _keep(content: bytes, entry: Path) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    others = sorted(set(_entries()) - {entry}, key=lambda path: -path.stat().st_mtime)
    for oldest in others[_MAX_KEPT - 1 :]:
        oldest.unlink()
    entry.touch(mode=0o600)  # the weights may be private
    entry.write_bytes(hashlib.sha256(content).digest() + content)
