"""Where and how networks run. These settings change the last digits, so they are params."""

import ctypes
import platform

import torch

from gazeline.errors import GazelineError
from gazeline.storage.settings import Compute

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def set_up(settings: Compute) -> torch.device:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise GazelineError("compute.device is cuda, but torch finds no GPU. Set it to cpu.")
    torch.set_num_threads(settings.threads)
    _keep_freed_memory()
    torch.backends.cudnn.deterministic = True
    return torch.device(settings.device)  # under torchrun, "cuda" is this process's own


def precision(settings: Compute) -> str:
    """The precision to train in. `auto` wants bf16 in hardware: emulated, it is the slower."""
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
