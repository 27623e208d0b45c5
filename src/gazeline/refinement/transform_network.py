"""The Person-specific Transform's network is a spatial transformer that reads a history's map."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.refinement.person_transform import point_map

_SHIPPED = Path(__file__).with_name("person_transform.safetensors")

# No entry of an affine differs more from the identity's, which keeps every affine invertible.
_MAX_CHANGE = 0.45
_CENTRE_MAP = point_map(np.zeros(2))


class PersonTransform(nn.Module):
    """Predict the affine that has distorted a history. Untrained, it predicts the identity."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, kernel in ((2, 8, 7), (8, 12, 5), (12, 16, 5)):
            layers += [nn.Conv2d(inputs, outputs, kernel), nn.MaxPool2d(2), nn.ReLU()]
        self.features = nn.Sequential(*layers, nn.Flatten(), nn.Linear(960, 32), nn.ReLU())
        self.change = nn.Linear(32, 6)
        nn.init.zeros_(self.change.weight)
        nn.init.zeros_(self.change.bias)
        self.to(memory_format=torch.channels_last)

    @classmethod
    def load(cls, weights: Path | str | bytes | None = None) -> Self:
        """Load a file from `gazeline train-pt`, or its bytes. The default ships with gazeline."""
        if weights is None:
            weights = _SHIPPED
        network = cls()
        try:
            content = weights if isinstance(weights, bytes) else Path(weights).read_bytes()
            network.load_state_dict(load(content))
        except OSError, RuntimeError, SafetensorError:
            if isinstance(weights, bytes):
                raise GazelineError("The model's transform is damaged. Copy it again.") from None
            raise GazelineError(
                f"{weights} is not a person transform. Make one with `gazeline train-pt`."
            ) from None
        return network

    def forward(self, maps: Tensor) -> Tensor:
        """Map (N, 2, 72, 128) point and history maps to (N, 2, 3) affines, true to distorted."""
        change: Tensor = self.change(self.features(2 * maps - 1)).view(-1, 2, 3)
        return torch.eye(2, 3) + _MAX_CHANGE * change.tanh()

    @torch.no_grad()
    def inverse_affine(self, history_map: Floats) -> Floats:
        """Return the (3, 2) affine that undoes the distortion which a history's map shows.

        It hardly depends on the point's map, so the screen's centre stands for every point.
        """
        maps = torch.from_numpy(np.stack([_CENTRE_MAP, history_map]))
        affine = self(maps[None])[0].double().numpy()
        inverse = np.linalg.inv(np.vstack([affine, [0, 0, 1]]))
        return np.asarray(inverse[:2].T)
