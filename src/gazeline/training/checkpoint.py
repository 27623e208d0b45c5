"""The state of a training between epochs, kept so that an interrupted one goes on exactly."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor

from gazeline.models.network import GazeNetwork, Output
from gazeline.models.tensors import save_tensors

Curve = list[dict[str, float]]  # one entry an epoch


@dataclass
class State:
    """Random state is not here: each epoch draws from a generator seeded with its number."""

    network: GazeNetwork
    averaged: GazeNetwork  # a running mean of the network, which errs less and more steadily
    own_kappas: Tensor  # (K, 2): one for each eye trained on, so they are not part of the model
    optimiser: torch.optim.Optimizer
    forward: Callable[[Tensor], Output]  # the network, on one device or several
    curve: Curve = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @torch.no_grad()
    def average(self, share: float) -> None:
        """Move the running mean by `share` of the way to the network."""
        means, values = self._floats
        torch._foreach_lerp_(means, values, share)

    @cached_property
    def _floats(self) -> list[list[Tensor]]:
        return [
            [x for x in (*network.parameters(), *network.buffers()) if x.is_floating_point()]
            for network in (self.averaged, self.network)
        ]

    def save(self, path: Path) -> None:
        groups = {
            "network": self.network.state_dict(),
            "averaged": self.averaged.state_dict(),
            "best": self.best_weights,
            "eyes": {"kappas": self.own_kappas.detach()},
            **self.optimiser.state_dict()["state"],
        }
        tensors = {
            f"{group}/{name}": tensor
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        save_tensors(tensors, path, {"curve": json.dumps(self.curve)})

    def restore(self, path: Path) -> None:
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        with safe_open(path, "pt") as file:
            self.curve = json.loads(file.metadata()["curve"])
            for key in list(file.keys()):
                group, name = key.split("/", 1)
                groups[group][name] = file.get_tensor(key)
        self.network.load_state_dict(groups.pop("network"))
        self.averaged.load_state_dict(groups.pop("averaged"))
        self.best_weights = groups.pop("best")
        self.own_kappas.data.copy_(groups.pop("eyes")["kappas"])

        # Fused Adam walks memory in order, so each moment must be laid out as its weight is.
        weights = self.optimiser.param_groups[0]["params"]
        moments = {
            int(number): {
                name: torch.empty_like(weights[int(number)]).copy_(value) if value.ndim else value
                for name, value in members.items()
            }
            for number, members in groups.items()
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
