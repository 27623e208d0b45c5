"""Hold the state of a training, and save it so that an interrupted one resumes exactly."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from safetensors import safe_open
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from gazeline.models.adam import Adam
from gazeline.models.network import GazeNetwork, Output
from gazeline.models.tensors import save_tensors

Curve = list[dict[str, float]]  # each epoch's number, mean losses and validation error


class Ema:
    """An exponential moving average (EMA) of a network's weights and batch norm statistics.

    It errs less than the network does, and more steadily, so it is what is validated and kept.
    """

    def __init__(self, network: GazeNetwork) -> None:
        self._decay = 0.0
        self._averaged = AveragedModel(network, multi_avg_fn=self._average, use_buffers=True)
        # At a count of 0, torch would overwrite the average, even one restored from a checkpoint.
        self._averaged.n_averaged.fill_(1)
        self.network = cast(GazeNetwork, self._averaged.module)

    def update(self, network: GazeNetwork, decay: float) -> None:
        """Keep the share `decay` of the average, and take the rest from `network`."""
        self._decay = decay
        self._averaged.update_parameters(network)

    def _average(self, means: Sequence[Tensor], values: Sequence[Tensor], count: object) -> None:
        # torch passes one dtype at a time. Integers are counters or indices, and have no mean.
        if means[0].is_floating_point():
            get_ema_multi_avg_fn(self._decay)(means, values, count)  # type: ignore[no-untyped-call]


@dataclass
class TrainingState:
    """Everything that a training carries from one epoch to the next.

    Random state is not part of it, since each epoch draws from a generator seeded with its number.
    """

    network: GazeNetwork
    ema: Ema
    kappa_offsets: Tensor  # (K, 2): one for each eye trained on, so they are not part of the model
    optimiser: Adam
    forward: Callable[[Tensor, Tensor], Output]  # runs the network, on one device or on several
    curve: Curve = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        """Write a checkpoint: one safetensors file, whose tensors are named GROUP/NAME."""
        groups = {
            "network": self.network.state_dict(),
            "averaged": self.ema.network.state_dict(),
            "best": self.best_weights,
            "eyes": {"kappas": self.kappa_offsets.detach()},
            **{str(index): members for index, members in self.optimiser.state.items()},
        }
        tensors = {}
        for group, members in groups.items():
            for name, tensor in members.items():
                tensors[f"{group}/{name}"] = tensor
        save_tensors(tensors, path, {"curve": json.dumps(self.curve)})

    def restore(self, path: Path) -> None:
        """Take on the state in a checkpoint."""
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        with safe_open(path, "pt") as file:
            self.curve = json.loads(file.metadata()["curve"])
            for key in list(file.keys()):
                group, name = key.split("/", 1)
                groups[group][name] = file.get_tensor(key)
        self.network.load_state_dict(groups.pop("network"))
        self.ema.network.load_state_dict(groups.pop("averaged"))
        self.best_weights = groups.pop("best")
        self.kappa_offsets.data.copy_(groups.pop("eyes")["kappas"])
        self.optimiser.load_state({int(index): members for index, members in groups.items()})
