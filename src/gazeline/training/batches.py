"""Hybrid batches of synthetic and real eyes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gazeline.geometry.angles import Floats
from gazeline.models.losses import Targets
from gazeline.training.eyes import Eyes


@dataclass(frozen=True)
class Batch:
    """N eyes, of which the first S are synthetic."""

    images: Tensor  # (N, 1, H, W), from 0 to 1
    gaze_deg: Floats  # (N, 2)
    landmarks_px: Floats  # (S, 10, 2)
    radius_px: Floats  # (S,)
    yaw_sign: Floats | None = None  # (N,): -1 for an eye that is shown as its mirror image

    def kappa_deg(self, unmirrored_deg: Tensor) -> Tensor:
        """(N, 2): the angle between each eye's axes, which a mirror turns with the eye."""
        signs = np.ones_like(self.gaze_deg)
        signs[:, 1] = 1 if self.yaw_sign is None else self.yaw_sign
        return unmirrored_deg * unmirrored_deg.new_tensor(signs)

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
        return math.ceil(len(self.real.rows) / (self.batch_size - self._synthetic_count))

    def epoch(
        self, rng: np.random.Generator, device: torch.device, blend: float
    ) -> Iterator[Batch]:
        synthetic_rows = rng.permutation(self.synthetic.rows)
        real_rows = synthetic_rows[:0]
        if self.real is not None:
            places = len(self) * self._synthetic_count
            synthetic_rows = np.resize(synthetic_rows, places if self.uses_synthetic else 0)
            real_count = len(self.real.rows) + places - len(synthetic_rows)
            real_rows = np.resize(rng.permutation(self.real.rows), real_count)
        # Batches differ in size by one at most, so that batch norm never meets a tiny last one.
        steps = (np.array_split(rows, len(self)) for rows in (synthetic_rows, real_rows))
        for rows, more_rows in zip(*steps, strict=True):
            parts = [self.synthetic.take(rows, device)]
            if self.real is not None:
                parts.append(self.real.take_blended(more_rows, device, blend, rng))
            images, gaze_deg = zip(*parts, strict=True)
            yield Batch(
                torch.cat(images), np.vstack(gaze_deg), *self.synthetic.store.eyeballs(rows)
            )

    @property
    def _synthetic_count(self) -> int:
        return min(round(self.batch_size * self.synthetic_share), self.batch_size - 1)
