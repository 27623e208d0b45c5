"""The network of the Person-specific Transform."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.refinement.heatmaps import history_map, point_map
from gazeline.refinement.person_transform import moved

SHIPPED = Path(__file__).with_name("person_transform.safetensors")


_MAX_CHANGE = 0.45


_AT_CENTRE = point_map(np.zeros(2))


class PersonTransform(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, kernel in ((2, 8, 7), (8, 12, 5), (12, 16, 5)):
            layers += [nn.Conv2d(inputs, outputs, kernel), nn.MaxPool2d(2), nn.ReLU()]
        self.features = nn.Sequential(*layers, nn.Flatten(), nn.Linear(960, 32), nn.ReLU())
        self.change = nn.Linear(32, 6)
        nn.init.zeros_(self.change.weight)
        nn.init.zeros_(self.change.bias)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def load(cls, source: Path | str | bytes | None = None) -> Self:
        """Load a file from `gazeline train-pt`, or its bytes. The default ships with gazeline."""
        transform = cls()
        try:
            content = source if isinstance(source, bytes) else Path(source or SHIPPED).read_bytes()
            transform.load_state_dict(load(content))
        except (OSError, RuntimeError, SafetensorError):
            if isinstance(source, bytes):
                raise GazelineError("The model's transform is damaged. Copy it again.") from None
            raise GazelineError(f"{source} is no transform. Make one: gazeline train-pt") from None
        return transform

    def forward(self, maps: Tensor) -> Tensor:
        """(N, 2, 72, 128) point and history maps to (N, 2, 3) affines, from true to distorted."""
        change: Tensor = self.change(self.features(2 * maps - 1)).view(-1, 2, 3)
        return torch.eye(2, 3) + _MAX_CHANGE * change.tanh()

    @torch.no_grad()
    def undoing(self, history: Floats) -> Floats:
        """From a map, the (3, 2) affine for `moved`. It hardly depends on the point."""
        affine = self(torch.from_numpy(np.stack([_AT_CENTRE, history]))[None])[0].double().numpy()
        return np.asarray(np.linalg.inv(np.vstack([affine, [0, 0, 1]]))[:2].T)

    def undistort(self, points: Floats, history: Floats) -> Floats:
        """(N, 2) points, moved as the path `history` calls for. Both run from -1 to 1 on screen."""
        return moved(points, self.undoing(history_map(history)))
