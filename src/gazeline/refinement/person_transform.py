"""The Person-specific Transform: a spatial transformer that reads an affine from a history."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.refinement.field import Field
from gazeline.refinement.heatmaps import history_map, point_map
from gazeline.refinement.samples import Flags, Samples
from gazeline.refinement.tally import grouped
from gazeline.storage.samples.store import Rows

SHIPPED = Path(__file__).with_name("person_transform.safetensors")

# No entry strays further from the identity's, which keeps every affine invertible.
_MAX_CHANGE = 0.45
_MIN_POINTS = 2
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


def moved(points: Floats, affine: Floats) -> Floats:
    return np.asarray(points @ affine[:2] + affine[2])


def transformed(
    points: Floats, samples: Samples, counted: Flags, field: Field, transform: PersonTransform
) -> Floats:
    """(N, 2) points, each eye's moved as its `counted` rows call for."""
    points = points.copy()
    for rows in grouped(samples.eye):
        if counted[rows].sum() >= _MIN_POINTS:
            history = field.to_screen(path(points, samples, rows[counted[rows]]))
            on_screen = transform.undistort(field.to_screen(points[rows]), history)
            points[rows] = field.from_screen(on_screen)
    return points


def path(points: Floats, samples: Samples, rows: Rows) -> Floats:
    """Some rows' points in time order or, without times, in Algorithm 1's random order."""
    if np.isfinite(samples.time_s[rows]).all():
        return points[rows[np.lexsort((samples.time_s[rows], samples.session[rows]))]]
    # It owes nothing to the given order, as file names can spell out the truth.
    points = points[rows]
    return np.random.default_rng(0).permutation(points[np.lexsort(points.T)])
