"""The Muon optimiser, for convolutions, with Adam for the other weights.

Muon (Keller Jordan and others, 2024) orthogonalises each layer's momentum, so that all of a layer's
directions learn at one pace. torch's own takes only matrices, and works in bf16, which is slow on
most CPUs.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from gazeline.models.adam import Adam

_MOMENTUM = 0.9
_MIN_CHANNELS = 16  # a narrower convolution is an output layer, which Adam trains better
_MAX_GRADIENT_NORM = 5.0  # the eyeball's geometry gives a few very large gradients early on
# Adam's steps have about this root mean square, so with it both can share one learning rate.
_STEP_RMS = 0.2
# Muon's published quintic, which drives every singular value to near 1 in a few steps.
_QUINTIC = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 4


class Muon(Adam):
    """Muon with decoupled weight decay for the convolutions, and plain Adam for the rest."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(weights)
        self._kernel_decay = weight_decay

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Take one step. The convolutions' gradients are used up."""
        torch.nn.utils.clip_grad_norm_(self.weights, _MAX_GRADIENT_NORM, foreach=True)
        for index, weight in enumerate(self.weights):
            if weight.grad is not None and weight.ndim == 4 and len(weight) >= _MIN_CHANNELS:
                self._step_kernel(index, weight.grad, learning_rate)
                weight.grad = None  # so that Adam skips it
        super().step(learning_rate)

    def _step_kernel(self, index: int, gradient: Tensor, learning_rate: float) -> None:
        weight = self.weights[index]
        if index not in self.state:
            self.state[index] = {"momentum": torch.zeros_like(weight)}
        state = self.state[index]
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
