"""The Person-specific Transform: a spatial transformer that reads an affine from a history."""

from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import Field
from gazeline.refinement.heatmaps import history_map, point_map
from gazeline.refinement.history import histories, shuffled
from gazeline.storage.tables import named

# The field fills this much of the map, so that a history that is too wide can be seen to be.
_FIELD_SHARE = 0.8
_MIN_REACH_DEG = 1.0
# No entry strays further from the identity's, which keeps every affine invertible.
_MAX_CHANGE = 0.45


class PersonTransform(nn.Module):
    centre_deg: Tensor
    reach_deg: Tensor  # from the map's centre to its edge

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, kernel in ((2, 8, 7), (8, 12, 5), (12, 16, 5)):
            layers += [nn.Conv2d(inputs, outputs, kernel), nn.MaxPool2d(2), nn.ReLU()]
        self.features = nn.Sequential(*layers, nn.Flatten(), nn.Linear(960, 32), nn.ReLU())
        self.change = nn.Linear(32, 6)
        nn.init.zeros_(self.change.weight)
        nn.init.zeros_(self.change.bias)
        self.register_buffer("centre_deg", torch.zeros(2))
        self.register_buffer("reach_deg", torch.ones(2))

    @classmethod
    def for_field(cls, field: Field) -> Self:
        transform = cls()
        low_deg, high_deg = torch.tensor([field.low_deg, field.high_deg])
        transform.centre_deg = (low_deg + high_deg) / 2
        transform.reach_deg = ((high_deg - low_deg) / 2 / _FIELD_SHARE).clamp(min=_MIN_REACH_DEG)
        return transform

    @classmethod
    def load(cls, path: Path) -> Self:
        transform = cls()
        transform.load_state_dict(load_file(path))
        return transform

    def forward(self, maps: Tensor) -> Tensor:
        """(N, 2, 72, 128) point and history maps to (N, 2, 3) affines, from true to distorted."""
        change: Tensor = self.change(self.features(2 * maps - 1)).view(-1, 2, 3)
        return torch.eye(2, 3) + _MAX_CHANGE * change.tanh()

    def to_map(self, angles_deg: Floats) -> Floats:
        """(N, 2) pitch and yaw to map points, which run right and down."""
        return np.asarray((self.centre_deg.numpy() - angles_deg) / self.reach_deg.numpy())[:, ::-1]

    def from_map(self, points: Floats) -> Floats:
        return np.asarray(self.centre_deg.numpy() - points[:, ::-1] * self.reach_deg.numpy())

    @torch.no_grad()
    def undistort(self, points: Floats, history: Floats) -> Floats:
        """Move map points in closed form, by one affine: it hardly depends on the point."""
        maps = np.stack([point_map(history.mean(axis=0)), history_map(history)])
        affine = self(torch.from_numpy(maps)[None])[0].double().numpy()
        return np.asarray((points - affine[:, 2]) @ np.linalg.inv(affine[:, :2]).T)


def transformed_deg(table: pl.DataFrame, prefix: str, transform: PersonTransform) -> Floats:
    """The (N, 2) angles under `prefix`, each history moved as its valid rows call for."""
    points = transform.to_map(table.select(named(prefix)).to_numpy())
    valid = table["valid"].to_numpy()
    for rows, timed in histories(table):
        history = points[rows[valid[rows]]]
        if len(history) >= 2:
            ordered = history if timed else shuffled(history, np.random.default_rng(0))
            points[rows] = transform.undistort(points[rows], ordered)
    return transform.from_map(points)
