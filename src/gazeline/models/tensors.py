"""Write tensors to disk as safetensors, so that loading them runs no code."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from gazeline.files import atomic_write


def save_tensors(
    tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    """Write named tensors to `path`, whole or not at all."""
    # They are copied, since safetensors refuses weights that a network shares between layers.
    packed = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
    with atomic_write(path) as partial:
        partial.write_bytes(save(packed, metadata))
