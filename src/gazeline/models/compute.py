"""Where and how networks run. These settings change the last digits, so they are params."""

import ctypes
import platform

import torch

from gazeline.errors import GazelineError
from gazeline.progress import say
from gazeline.storage.settings import Compute

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def lacks_gpu(settings: Compute) -> bool:
    """Whether the params ask for a GPU that this machine does not have."""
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
    """The precision to train in. `auto` wants bf16 in hardware: emulated, it is the slower."""
    require_training_device(settings)
    if settings.precision != "auto":
        return settings.precision
    if settings.device == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and every step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**30)
