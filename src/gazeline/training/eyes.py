"""The eyes that a training draws from, in the model's view and on its device."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gazeline.geometry.angles import Floats
from gazeline.models.estimate import to_input
from gazeline.storage.store import Rows, Store

_RESIDENT_SHARE = 0.3  # of a GPU's free memory, for each store
_UPLOAD_ROWS = 4096
_BLEND_CHANCE = 0.6
_CANDIDATES = 600


@dataclass(frozen=True)
class Eyes:
    """Some rows of a store."""

    store: Store
    rows: Rows
    _resident: dict[torch.device, Tensor | None] = field(default_factory=dict, init=False)

    def take(self, rows: Rows, device: torch.device) -> tuple[Tensor, Floats]:
        """(N, 1, H, W) images and their (N, 2) gaze. A GPU keeps a store that fits in it."""
        if device not in self._resident:
            self._resident[device] = self._upload(device)
        resident = self._resident[device]
        patches = self._read(rows).to(device) if resident is None else resident[torch.tensor(rows)]
        return to_input(patches), self.store.view(rows).gaze_to_model(self.store.gaze_deg[rows])

    def take_blended(
        self, rows: Rows, device: torch.device, most: float, rng: np.random.Generator
    ) -> tuple[Tensor, Floats, Floats]:
        """As `take`, with up to the share `most` of another eye of like pose mixed into some.

        Datasets have few people, and a network learns them by heart. A blend is a new person.
        The last part is (N, `eye_count`): the share that each person's eye has in each image.
        """
        images, gaze_deg = self.take(rows, device)
        owners = self._owners(rows)
        if not most:
            return images, gaze_deg, owners
        candidates = rng.integers(len(self.rows), size=_CANDIDATES)
        apart_deg = np.abs(self._pose_deg(rows)[:, None] - self._poses_deg[candidates])
        nearest = self.rows[candidates[np.nansum(apart_deg, -1).argmin(1)]]
        others, others_deg = self.take(nearest, device)
        shares = rng.uniform(0, most, len(rows)) * (rng.uniform(size=len(rows)) < _BLEND_CHANCE)
        images.lerp_(others, images.new_tensor(shares)[:, None, None, None])
        return (
            images,
            gaze_deg + shares[:, None] * (others_deg - gaze_deg),
            owners + shares[:, None] * (self._owners(nearest) - owners),
        )

    @cached_property
    def eye_count(self) -> int:
        """How many different eyes there are: two for most people."""
        return int(self._eye_numbers.max()) + 1

    @cached_property
    def _eye_numbers(self) -> Rows:
        """For each row of the store, whose eye it is; -1 outside `rows`."""
        people = np.unique(self.store.column("person")[self.rows], return_inverse=True)[1]
        eyes = 2 * people + self.store.view(self.rows).is_right
        numbers = np.full(len(self.store), -1)
        numbers[self.rows] = np.unique(eyes, return_inverse=True)[1]
        return numbers

    def _owners(self, rows: Rows) -> Floats:
        return np.equal.outer(self._eye_numbers[rows], np.arange(self.eye_count)).astype(float)

    @cached_property
    def _poses_deg(self) -> Floats:
        return self._pose_deg(self.rows)

    def _pose_deg(self, rows: Rows) -> Floats:
        """(N, 4): the gaze, then the head's direction, which is NaN if it is not known."""
        view, store = self.store.view(rows), self.store
        return np.hstack([view.gaze_to_model(x[rows]) for x in (store.gaze_deg, store.head_deg)])

    def _read(self, rows: Rows) -> Tensor:
        return torch.from_numpy(self.store.view(rows).mirror_patches(self.store.patches[rows]))

    def _upload(self, device: torch.device) -> Tensor | None:
        if self.store.patches.nbytes > _room_bytes(device):
            return None
        resident = torch.empty(self.store.patches.shape, dtype=torch.uint8, device=device)
        for rows in np.array_split(self.rows, math.ceil(len(self.rows) / _UPLOAD_ROWS)):
            resident[torch.tensor(rows)] = self._read(rows).to(device)
        return resident


def _room_bytes(device: torch.device) -> float:
    """A CPU reads through the memory map, so that a store may be larger than memory."""
    return _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
