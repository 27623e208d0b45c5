"""Hybrid batches of synthetic and real eyes, in the model's view."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import Image
from gazeline.storage.store import Rows, Store


@dataclass(frozen=True)
class Eyes:
    """Some rows of a store."""

    store: Store
    rows: Rows

    def in_view(self, rows: Rows) -> tuple[Image, Floats]:
        view = self.store.view(rows)
        patches = view.mirror_patches(self.store.patches[rows])
        return patches, view.gaze_to_model(self.store.gaze_deg[rows])


@dataclass(frozen=True)
class Batch:
    """N eyes, of which the first S are synthetic."""

    patches: Image  # (N, H, W)
    gaze_deg: Floats  # (N, 2)
    landmarks_px: Floats  # (S, 10, 2)
    radius_px: Floats  # (S,)


@dataclass(frozen=True)
class HybridBatches:
    """An epoch shows each real eye once; with no real eyes, each synthetic one."""

    synthetic: Eyes
    real: Eyes | None
    batch_size: int
    synthetic_share: float

    def __len__(self) -> int:
        if self.real is None:
            return math.ceil(len(self.synthetic.rows) / self.batch_size)
        return math.ceil(len(self.real.rows) / (self.batch_size - self._synthetic_count))

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        # Batches differ in size by one at most, so that batch norm never meets a tiny last one.
        synthetic_rows = rng.permutation(self.synthetic.rows)
        if self.real is not None:
            synthetic_rows = np.resize(synthetic_rows, len(self) * self._synthetic_count)
            real_rows = np.array_split(rng.permutation(self.real.rows), len(self))
        for step, rows in enumerate(np.array_split(synthetic_rows, len(self))):
            parts = [self.synthetic.in_view(rows)]
            if self.real is not None:
                parts.append(self.real.in_view(real_rows[step]))
            patches, gaze_deg = map(np.concatenate, zip(*parts, strict=True))
            yield Batch(patches, gaze_deg, *self.synthetic.store.eyeballs(rows))

    @property
    def _synthetic_count(self) -> int:
        return min(round(self.batch_size * self.synthetic_share), self.batch_size - 1)
