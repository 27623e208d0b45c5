"""Choose the device, the threads and the precision that torch runs with.

Each of them changes the last digits of a result, which is why they are params.
"""

import ctypes
import platform

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from gazeline.errors import GazelineError
from gazeline.progress import say
from gazeline.storage.config.settings import Compute

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def lacks_gpu(settings: Compute) -> bool:
    """Return whether the params ask for a GPU that this machine does not have."""
    return settings.device == "cuda" and not torch.cuda.is_available()


def require_training_device(settings: Compute) -> None:
    """Refuse to train on the CPU what would be recorded as trained on a GPU."""
    if lacks_gpu(settings):
        raise GazelineError(
            "A network has to be trained, and compute.device is cuda, but torch finds no GPU. "
            "Run this workspace on a machine with a GPU, or train on one and copy the weights "
            'back, as "Training on a bare node" in docs/pipeline.md describes. Setting '
            "compute.device to cpu instead trains every network again from the start, on the CPU."
        )


def set_up(settings: Compute) -> torch.device:
    """Configure torch, and return the device to run on.

    Without the GPU that the params ask for, that is the CPU, so that weights from a GPU node can
    be scored anywhere. A training never gets that far: `precision` refuses it.
    """
    torch.set_num_threads(settings.threads)
    _keep_freed_memory()
    torch.backends.cudnn.deterministic = True
    if lacks_gpu(settings):
        say("  predicting on the CPU, since this machine has no GPU")
        return torch.device("cpu")
    return torch.device(settings.device)  # under torchrun, "cuda" is this process's own


def precision(settings: Compute) -> str:
    """Return "bf16" or "fp32", the precision to train in.

    `auto` chooses bf16 only where the hardware has it, since emulated bf16 is slower than fp32.
    """
    require_training_device(settings)
    if settings.precision != "auto":
        return settings.precision
    if settings.device == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bf16 = torch.cpu._is_avx512_bf16_supported()
    return "bf16" if has_bf16 else "fp32"


def upload(values: ArrayLike, like: Tensor) -> Tensor:
    """Copy an array to the device of `like`. Floats get its dtype, and others keep their own.

    A plain copy to a GPU first waits for all earlier work there, so the host could not run ahead.
    """
    tensor = torch.from_numpy(np.array(values))
    if tensor.is_floating_point():
        tensor = tensor.to(like.dtype)
    return tensor.to(like.device, non_blocking=True)


def _keep_freed_memory() -> None:
    """Tell glibc to keep large blocks of freed memory, which makes training on a CPU faster.

    By default it hands them back to the kernel, and every step faults them in again.
    """
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**30)
