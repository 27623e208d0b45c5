"""Hybrid batches of synthetic and real eyes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gazeline.geometry.angles import Floats
from gazeline.models.losses import Targets
from gazeline.training.eyes import Eyes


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
