"""One training on several devices, under torchrun, with the gradient that one device would find.

Every process makes the same whole batch, runs its share through the network, and takes the loss of
everyone's outputs. So the shares need no weights, whatever their mix of real and synthetic eyes.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from gazeline.errors import GazelineError
from gazeline.models.network import GazeNetwork, Output
from gazeline.storage.settings import Compute

RENDEZVOUS_VARIABLE = "GAZELINE_RANKS_MEET_AT"  # a file:// URL; without it, at torchrun's own port


@contextmanager
def process_group(settings: Compute) -> Iterator[None]:
    """Join the other processes, if torchrun started this one."""
    if "WORLD_SIZE" not in os.environ:
        yield
        return
    if (count := int(os.environ["WORLD_SIZE"])) != settings.devices:
        raise GazelineError(f"torchrun has {count} processes. Set compute.devices to {count}.")
    if settings.device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    backend, rank = "nccl" if settings.device == "cuda" else "gloo", int(os.environ["RANK"])
    distributed.init_process_group(
        backend, os.getenv(RENDEZVOUS_VARIABLE), rank=rank, world_size=count
    )
    try:
        yield
    finally:
        distributed.destroy_process_group()


def is_leader() -> bool:
    """Only one process writes and reports."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


def wait_for_all() -> None:
    if distributed.is_initialized():
        distributed.barrier()


def shared_forward(network: GazeNetwork) -> Callable[[Tensor], Output]:
    """From a whole batch to its whole output."""
    if not distributed.is_initialized():
        return network
    for module in network.modules():
        if type(module) is nn.BatchNorm2d:
            module.__class__ = _SharedNorm
    # Kappa enters after the outputs are gathered, so every process has its whole gradient.
    network.kappa.requires_grad_(False)
    parallel = DistributedDataParallel(_AsTuple(network), find_unused_parameters=True)
    network.kappa.requires_grad_(True)
    rank, count = distributed.get_rank(), distributed.get_world_size()

    def forward(images: Tensor) -> Output:
        start, end = (len(images) * place // count for place in (rank, rank + 1))
        parts = parallel(images[start:end])
        whole = [part if part is None else _gathered(part, start, len(images)) for part in parts]
        return Output(*cast("list[Tensor]", whole))

    return forward


def _gathered(own: Tensor, start: int, total: int) -> Tensor:
    whole = own.new_zeros(total, *own.shape[1:])
    whole[start : start + len(own)] = own.detach()
    distributed.all_reduce(whole)
    # Nothing in value, but DDP takes the mean of the gradients, where their sum is wanted.
    whole[start : start + len(own)] += distributed.get_world_size() * (own - own.detach())
    return whole


class _AsTuple(nn.Module):
    def __init__(self, network: GazeNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor | None, ...]:
        return tuple(vars(self.network(images)).values())


class _Summed(torch.autograd.Function):
    @staticmethod
    def forward(_context: object, values: Tensor) -> Tensor:
        values = values.clone()
        distributed.all_reduce(values)
        return values

    @staticmethod
    def backward(context: object, *gradients: Tensor) -> Tensor:
        return _Summed.forward(context, gradients[0])


class _SharedNorm(nn.BatchNorm2d):
    """Batch norm over every process's share. torch's own works on CUDA alone."""

    def forward(self, features: Tensor) -> Tensor:
        if not self.training or self.running_mean is None or self.running_var is None:
            return super().forward(features)
        variance, mean = (
            x.double() for x in torch.var_mean(features.float(), (0, 2, 3), correction=0)
        )
        own = (
            torch.stack([torch.ones_like(mean), mean, variance + mean**2]) * features[:, 0].numel()
        )
        count, total, squares = _Summed.apply(own)  # type: ignore[no-untyped-call]
        mean, variance = total / count, squares / count - (total / count) ** 2
        with torch.no_grad():
            self.running_mean.lerp_(mean.float(), self.momentum or 0)
            self.running_var.lerp_((variance * count / (count - 1)).float(), self.momentum or 0)
        scale = self.weight * (variance + self.eps).rsqrt().float()
        shift = self.bias - scale * mean.float()
        return torch.addcmul(shift[:, None, None], features, scale[:, None, None]).to(
            features.dtype
        )
