"""Spread one training over several devices, under torchrun, with one device's gradient.

Every process makes the same whole batch, runs its share through the network, and takes the loss of
all the outputs. So the shares need no weighting, whatever their mix of real and synthetic eyes.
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
from gazeline.storage.config.settings import Compute

# This environment variable holds the file:// URL at which the processes meet. Without it, they
# meet at torchrun's own port.
RENDEZVOUS_VARIABLE = "GAZELINE_RANKS_MEET_AT"


@contextmanager
def process_group(settings: Compute) -> Iterator[None]:
    """Join the other processes for the length of the block, if torchrun started this one."""
    if "WORLD_SIZE" not in os.environ:
        yield
        return
    count = int(os.environ["WORLD_SIZE"])
    if count != settings.devices:
        raise GazelineError(f"torchrun has {count} processes. Set compute.devices to {count}.")
    if settings.device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group(
        backend="nccl" if settings.device == "cuda" else "gloo",
        init_method=os.getenv(RENDEZVOUS_VARIABLE),
        rank=int(os.environ["RANK"]),
        world_size=count,
    )
    try:
        yield
    finally:
        distributed.destroy_process_group()


def is_leader() -> bool:
    """Return whether this is the one process that writes files and reports."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


def wait_for_all() -> None:
    """Wait until every process has come this far."""
    if distributed.is_initialized():
        distributed.barrier()


def distributed_forward(network: GazeNetwork) -> Callable[[Tensor, Tensor], Output]:
    """Return a function from a whole batch to its whole output, which the processes share out."""
    if not distributed.is_initialized():
        return network
    for module in network.modules():
        if type(module) is nn.BatchNorm2d:
            module.__class__ = _SyncBatchNorm  # in place, since the optimiser holds its parameters
    # Kappa is hidden from DDP. It enters after the outputs are gathered, so every process already
    # has its whole gradient.
    network.kappa.requires_grad_(False)
    parallel = DistributedDataParallel(_TupleOutput(network), find_unused_parameters=True)
    network.kappa.requires_grad_(True)
    rank, count = distributed.get_rank(), distributed.get_world_size()

    def forward(images: Tensor, head_deg: Tensor) -> Output:
        total = len(images)
        share = slice(total * rank // count, total * (rank + 1) // count)
        parts = parallel(images[share], head_deg[share])
        gathered = [None if part is None else _all_gather(part, share, total) for part in parts]
        return Output(*cast("list[Tensor]", gathered))

    return forward


def _all_gather(local: Tensor, share: slice, total: int) -> Tensor:
    """Join every process's rows into one tensor. Only this process's rows carry a gradient."""
    whole = local.new_zeros(total, *local.shape[1:])
    whole[share] = local.detach()
    distributed.all_reduce(whole)
    # This adds zero, but scales the gradient: DDP takes the gradients' mean, and we need their sum.
    whole[share] += distributed.get_world_size() * (local - local.detach())
    return whole


class _TupleOutput(nn.Module):
    """A network that gives the fields of its `Output` as a tuple, for DDP."""

    def __init__(self, network: GazeNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, head_deg: Tensor) -> tuple[Tensor | None, ...]:
        return tuple(vars(self.network(images, head_deg)).values())


class _AllReduce(torch.autograd.Function):
    """A differentiable sum over all processes."""

    @staticmethod
    def forward(_context: object, values: Tensor) -> Tensor:
        values = values.clone()
        distributed.all_reduce(values)
        return values

    @staticmethod
    def backward(context: object, *gradients: Tensor) -> Tensor:
        return _AllReduce.forward(context, gradients[0])


class _SyncBatchNorm(nn.BatchNorm2d):
    """Batch norm over every process's share. torch's SyncBatchNorm does not run on a CPU."""

    def forward(self, features: Tensor) -> Tensor:
        if not self.training or self.running_mean is None or self.running_var is None:
            return super().forward(features)
        variance, mean = torch.var_mean(features.float(), (0, 2, 3), correction=0)
        variance, mean = variance.double(), mean.double()
        local_count = features[:, 0].numel()
        local_sums = torch.stack([torch.ones_like(mean), mean, variance + mean**2]) * local_count
        count, total, squares = _AllReduce.apply(local_sums)
        mean = total / count
        variance = squares / count - (total / count) ** 2

        momentum = 0 if self.momentum is None else self.momentum
        with torch.no_grad():
            self.running_mean.lerp_(mean.float(), momentum)
            self.running_var.lerp_((variance * count / (count - 1)).float(), momentum)
        scale = self.weight * (variance + self.eps).rsqrt().float()
        shift = self.bias - scale * mean.float()
        normalised = torch.addcmul(shift[:, None, None], features, scale[:, None, None])
        return normalised.to(features.dtype)
