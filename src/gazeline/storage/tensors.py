"""Weights on disk. They are safetensors, so that loading them runs no code."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from gazeline.storage.files import replacing


def save_tensors(
    tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    # Copies, since safetensors refuses weights that a network shares between its layers.
    packed = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
    with replacing(path) as aside:
        aside.write_bytes(save(packed, metadata))
