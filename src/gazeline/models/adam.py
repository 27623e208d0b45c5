"""Adam, on torch's fused kernel.

`torch.optim.Adam` runs the same kernel, but every `Optimizer` imports torch's compiler, which takes
a second in each process that trains.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """Adam with torch's defaults. With `is_decoupled`, its weight decay is that of AdamW.

    Attributes:
        weights: The tensors that it trains.
        state: The step count and moments of each weight that has had a gradient, by its index.
    """

    def __init__(
        self, weights: Iterable[Tensor], weight_decay: float = 0, *, is_decoupled: bool = False
    ) -> None:
        self.weights = list(weights)
        self.state: dict[int, dict[str, Tensor]] = {}
        self._weight_decay, self._is_decoupled = weight_decay, is_decoupled

    def zero_grad(self) -> None:
        for weight in self.weights:
            weight.grad = None

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Move each weight that has a gradient."""
        weights, gradients, states = [], [], []
        for index, weight in enumerate(self.weights):
            if weight.grad is None:
                continue
            if index not in self.state:
                self.state[index] = {
                    "step": torch.zeros((), device=weight.device),
                    "exp_avg": torch.zeros_like(weight),
                    "exp_avg_sq": torch.zeros_like(weight),
                }
            weights.append(weight)
            gradients.append(weight.grad)
            states.append(self.state[index])
        adam(
            weights,
            gradients,
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            fused=True,
            decoupled_weight_decay=self._is_decoupled,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def load_state(self, saved: dict[int, dict[str, Tensor]]) -> None:
        """Take on a copy of `state` that may be on another device, or have another layout."""
        self.state = {}
        for index, members in saved.items():
            weight = self.weights[index]
            self.state[index] = {}
            for name, tensor in members.items():
                # The kernel walks memory in order, so a moment must be laid out as its weight is.
                like = tensor.to(weight.device) if name == "step" else weight
                self.state[index][name] = torch.empty_like(like).copy_(tensor)
