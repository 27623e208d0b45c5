"""Hybrid batches of synthetic and real eyes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gazeline.geometry.angles import Floats
from gazeline.geometry.mirroring import mirror_images
from gazeline.models.prediction import to_input
from gazeline.storage.samples.store import Rows, Store, in_batches, subsample
from gazeline.training.losses import Targets

_RESIDENT_SHARE = 0.3  # of a GPU's free memory, for each store
_UPLOAD_ROWS = 4096
_BLEND_CHANCE = 0.6
_CANDIDATES, _MAX_POOL = 600, 200_000


@dataclass(frozen=True)
class Eyes:
    """Some rows of a store."""

    store: Store
    rows: Rows
    _resident: dict[torch.device, Tensor | None] = field(default_factory=dict, init=False)

    def take(self, rows: Rows, device: torch.device) -> tuple[Tensor, Floats]:
        """(N, C, H, W) images and their (N, 2) gaze. A GPU keeps a store that fits in it."""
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
        candidates = rng.integers(len(self._pool), size=_CANDIDATES)
        apart_deg = np.abs(self._pose_deg(rows)[:, None] - self._poses_deg[candidates])
        nearest = self._pool[candidates[np.nansum(apart_deg, -1).argmin(1)]]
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
    def _eye_numbers(self) -> NDArray[np.int32]:
        """For each row of the store, whose eye it is; -1 outside `rows`."""
        eyes = 2 * self.store.person_numbers(self.rows) + self.store.is_right[self.rows]
        numbers = np.full(len(self.store), -1, np.int32)
        numbers[self.rows] = (np.bincount(eyes) > 0).cumsum()[eyes] - 1
        return numbers

    def _owners(self, rows: Rows) -> Floats:
        return np.equal.outer(self._eye_numbers[rows], np.arange(self.eye_count)).astype(float)

    @cached_property
    def _pool(self) -> Rows:
        return subsample(self.rows, _MAX_POOL)

    @cached_property
    def _poses_deg(self) -> Floats:
        return self._pose_deg(self._pool)

    def _pose_deg(self, rows: Rows) -> Floats:
        """(N, 4): the gaze, then the head's direction, which is NaN if it is not known."""
        view, store = self.store.view(rows), self.store
        return np.hstack([view.gaze_to_model(x[rows]) for x in (store.gaze_deg, store.head_deg)])

    def _read(self, rows: Rows) -> Tensor:
        return torch.from_numpy(mirror_images(self.store.patches(rows), self.store.is_right[rows]))

    def _upload(self, device: torch.device) -> Tensor | None:
        shape = (len(self.store), *self.store.patch.shape)
        if math.prod(shape) > _room_bytes(device):
            return None
        resident = torch.empty(shape, dtype=torch.uint8, device=device)
        for rows in in_batches(self.rows, _UPLOAD_ROWS):
            resident[torch.tensor(rows)] = self._read(rows).to(device)
        return resident


def _room_bytes(device: torch.device) -> float:
    """A CPU reads through the memory map, so that a store may be larger than memory."""
    return _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


@dataclass(frozen=True)
class Batch:
    """N eyes, of which the first S are synthetic."""

    images: Tensor  # (N, C, H, W), from 0 to 1
    gaze_deg: Floats  # (N, 2)
    landmarks_px: Floats  # (S, 10, 2)
    radius_px: Floats  # (S,)
    owners: Floats  # (N - S, K): the share that each of K people's eyes has in a real image
    mirrored: NDArray[np.bool_]  # (N,)

    def kappa_deg(self, mean_deg: Tensor, own_deg: Tensor) -> Tensor:
        """(N, 2) angles between each eye's axes, from their mean and the (K, 2) departures from it.

        A mirror turns the angle with the eye.
        """
        owners = own_deg.new_tensor(np.pad(self.owners, ((len(self.radius_px), 0), (0, 0))))
        signs = np.where(self.mirrored[:, None], [1, -1], 1)
        return (mean_deg + owners @ (own_deg - own_deg.mean(0))) * mean_deg.new_tensor(signs)

    def targets(self) -> Targets:
        labels = (self.gaze_deg, self.landmarks_px, self.radius_px)
        return Targets(*map(self.images.new_tensor, labels))


@dataclass(frozen=True)
class HybridBatches:
    """An epoch shows each real eye once; with no real eyes, each synthetic one.

    Without `uses_synthetic`, more real eyes fill the synthetic share, so that every model in
    the ablation trains on as many images.
    """

    synthetic: Eyes
    real: Eyes | None
    batch_size: int
    synthetic_share: float
    uses_synthetic: bool = True

    def __len__(self) -> int:
        if self.real is None:
            return math.ceil(len(self.synthetic.rows) / self.batch_size)
        return math.ceil(len(self.real.rows) / (self.batch_size - self.synthetic_count))

    def epoch(
        self, rng: np.random.Generator, device: torch.device, blend: float
    ) -> Iterator[Batch]:
        synthetic_rows = rng.permutation(self.synthetic.rows)
        real_rows = synthetic_rows[:0]
        if self.real is not None:
            places = len(self) * self.synthetic_count
            synthetic_rows = np.resize(synthetic_rows, places if self.uses_synthetic else 0)
            real_count = len(self.real.rows) + places - len(synthetic_rows)
            real_rows = np.resize(rng.permutation(self.real.rows), real_count)
        # Batches differ in size by one at most, so that batch norm never meets a tiny last one.
        steps = (np.array_split(rows, len(self)) for rows in (synthetic_rows, real_rows))
        for rows, more_rows in zip(*steps, strict=True):
            images, gaze_deg = self.synthetic.take(rows, device)
            owners: Floats = np.zeros((0, self.eye_count))
            if self.real is not None:
                real, real_deg, owners = self.real.take_blended(more_rows, device, blend, rng)
                images = torch.cat([images, real]) if len(rows) else real  # which may be faces
                gaze_deg = np.vstack([gaze_deg, real_deg])
            eyeballs = self.synthetic.store.eyeballs(rows)
            yield Batch(images, gaze_deg, *eyeballs, owners, np.zeros(len(images), bool))

    @property
    def eye_count(self) -> int:
        return 1 if self.real is None else self.real.eye_count

    @property
    def synthetic_count(self) -> int:
        return min(round(self.batch_size * self.synthetic_share), self.batch_size - 1)
