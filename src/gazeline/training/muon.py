"""The Muon optimiser, for convolutions, with Adam for the other weights.

Muon (Keller Jordan and others, 2024) orthogonalises each layer's momentum, so that all of a layer's
directions learn at one pace. torch's own takes only matrices, and works in bf16, which is slow on
most CPUs.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_MIN_CHANNELS = 16  # a narrower convolution is an output layer, which Adam trains better
_MAX_GRADIENT_NORM = 5.0  # the eyeball's geometry gives a few very large gradients early on
# Adam's steps have about this root mean square, so with it both can share one learning rate.
_STEP_RMS = 0.2
# Muon's published quintic, which drives every singular value to near 1 in a few steps.
_QUINTIC = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 4


class Muon(torch.optim.Adam):
    """Muon with decoupled weight decay for the convolutions, and plain Adam for the rest."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(weights, fused=True)
        self._kernel_decay = weight_decay

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Take one step. The convolutions' gradients are used up."""
        (group,) = self.param_groups
        torch.nn.utils.clip_grad_norm_(group["params"], _MAX_GRADIENT_NORM, foreach=True)
        for weight in group["params"]:
            if weight.grad is not None and weight.ndim == 4 and len(weight) >= _MIN_CHANNELS:
                self._step_kernel(weight, weight.grad, group["lr"])
                weight.grad = None  # so that Adam skips it
        super().step()

    def _step_kernel(self, weight: Tensor, gradient: Tensor, learning_rate: float) -> None:
        state = self.state[weight]
        if not state:  # Adam loads no state that lacks a step count
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        nesterov = gradient.lerp(state["momentum"], _MOMENTUM).flatten(1)
        step_size = learning_rate * _STEP_RMS * max(nesterov.shape) ** 0.5
        weight.mul_(1 - learning_rate * self._kernel_decay)
        weight.sub_(orthogonalise(nesterov).view(weight.shape), alpha=step_size)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Return a matrix with the same singular vectors, and singular values near 1.

    The Newton-Schulz iteration runs on the Gram matrix, which is the smaller for a convolution.
    """
    matrix = matrix / (matrix.norm() + 1e-7)
    gram = matrix @ matrix.T
    identity = torch.eye(len(matrix), device=matrix.device)
    whitening = identity
    for _ in range(_NEWTON_SCHULZ_STEPS):
        factor = _QUINTIC[0] * identity + _QUINTIC[1] * gram + _QUINTIC[2] * gram @ gram
        whitening = factor @ whitening
        gram = factor @ gram @ factor
    return whitening @ matrix
