"""Draw batches of synthetic and real eyes from sample stores, with mixup among the real ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gazeline.geometry.angles import Floats
from gazeline.geometry.mirroring import mirror_gaze, mirror_images
from gazeline.models.compute import upload
from gazeline.models.prediction import to_input
from gazeline.storage.samples.rows import Rows, in_batches, subsample
from gazeline.storage.samples.store import Store
from gazeline.training.losses import Targets

# A store stays on the GPU if it fits in this share of the free memory. A training has two stores,
# and the network needs the rest.
_GPU_MEMORY_SHARE = 0.3
_UPLOAD_ROWS = 4096

_MIXUP_CHANCE = 0.6  # for each real eye, so that the network still sees unmixed ones
# A partner for mixup is the nearest in pose of this many candidates, drawn afresh for each batch
# from a pool. Both limits keep the cost of a batch the same however large the dataset is.
_MIXUP_CANDIDATES = 600
_MAX_MIXUP_POOL = 200_000


@dataclass(frozen=True)
class Eyes:
    """Some rows of a store, which are read in the model's view."""

    store: Store
    rows: Rows
    _uploaded: dict[torch.device, Tensor | None] = field(default_factory=dict, init=False)

    def take(self, rows: Rows, device: torch.device) -> tuple[Tensor, Floats]:
        """Return the (N, C, H, W) images of some of these rows, and their (N, 2) gaze."""
        if device not in self._uploaded:
            self._uploaded[device] = self._upload(device)
        uploaded = self._uploaded[device]
        if uploaded is None:
            patches = self._read(rows).to(device, non_blocking=True)
        else:
            patches = uploaded[upload(rows, uploaded)]
        return to_input(patches), self.store.view(rows).gaze_to_model(self.store.gaze_deg[rows])

    def take_with_mixup(
        self, rows: Rows, device: torch.device, max_share: float, rng: np.random.Generator
    ) -> tuple[Tensor, Floats, Floats]:
        """Take rows, and mix into some of them up to `max_share` of an eye with a similar pose.

        Datasets have few people, whom a network would memorise. A mixed image is a new person.

        Returns:
            The images and gaze, as `take` gives them, and the (N, `eye_count`) share that each
            person's left or right eye has in each image.
        """
        images, gaze_deg = self.take(rows, device)
        eye_shares = self._one_hot_eyes(rows)
        if not max_share:
            return images, gaze_deg, eye_shares

        partners = self._mixup_partners(rows, rng)
        partner_images, partner_deg = self.take(partners, device)
        shares = rng.uniform(0, max_share, len(rows))
        shares[rng.uniform(size=len(rows)) >= _MIXUP_CHANCE] = 0
        images.lerp_(partner_images, upload(shares, images)[:, None, None, None])
        gaze_deg = gaze_deg + shares[:, None] * (partner_deg - gaze_deg)
        eye_shares = eye_shares + shares[:, None] * (self._one_hot_eyes(partners) - eye_shares)
        return images, gaze_deg, eye_shares

    def head_deg(self, rows: Rows) -> Floats:
        """Return the (N, 2) head pose of some of these rows, which is NaN if unknown."""
        return self.store.view(rows).gaze_to_model(self.store.head_deg[rows])

    @cached_property
    def eye_count(self) -> int:
        """Return how many different eyes the rows show, which is two for most people."""
        return int(self._eye_numbers.max()) + 1

    @cached_property
    def _eye_numbers(self) -> NDArray[np.int32]:
        """Number the different eyes from 0, for each row of the store. Other rows have -1."""
        eye_ids = 2 * self.store.person_numbers(self.rows) + self.store.is_right[self.rows]
        # This closes the gaps between the ids without sorting millions of rows.
        number_of_id = np.cumsum(np.bincount(eye_ids) > 0) - 1
        numbers = np.full(len(self.store), -1, np.int32)
        numbers[self.rows] = number_of_id[eye_ids]
        return numbers

    def _one_hot_eyes(self, rows: Rows) -> Floats:
        return np.equal.outer(self._eye_numbers[rows], np.arange(self.eye_count)).astype(float)

    def _mixup_partners(self, rows: Rows, rng: np.random.Generator) -> Rows:
        pool, pool_poses_deg = self._mixup_pool
        candidates = rng.integers(len(pool), size=_MIXUP_CANDIDATES)
        differences_deg = np.abs(self._pose_deg(rows)[:, None] - pool_poses_deg[candidates])
        nearest = np.nansum(differences_deg, -1).argmin(1)
        partners: Rows = pool[candidates[nearest]]
        return partners

    @cached_property
    def _mixup_pool(self) -> tuple[Rows, Floats]:
        pool = subsample(self.rows, _MAX_MIXUP_POOL)
        return pool, self._pose_deg(pool)

    def _pose_deg(self, rows: Rows) -> Floats:
        """Return (N, 4) angles: the gaze, then the head's direction, which is NaN if unknown."""
        gaze_deg = self.store.view(rows).gaze_to_model(self.store.gaze_deg[rows])
        return np.hstack([gaze_deg, self.head_deg(rows)])

    def _read(self, rows: Rows) -> Tensor:
        return torch.from_numpy(mirror_images(self.store.patches(rows), self.store.is_right[rows]))

    def _upload(self, device: torch.device) -> Tensor | None:
        """Copy the patches to the device, or return None if they do not fit there."""
        shape = (len(self.store), *self.store.patch.shape)
        if math.prod(shape) > _room_bytes(device):
            return None
        uploaded = torch.empty(shape, dtype=torch.uint8, device=device)
        for rows in in_batches(self.rows, _UPLOAD_ROWS):
            uploaded[torch.tensor(rows)] = self._read(rows).to(device)
        return uploaded


def _room_bytes(device: torch.device) -> float:
    if device.type != "cuda":
        return 0  # a CPU reads through the memory map, so that a store may be larger than memory
    free_bytes, _ = torch.cuda.mem_get_info(device)
    return _GPU_MEMORY_SHARE * free_bytes


@dataclass(frozen=True)
class Batch:
    """N eyes in the model's view, of which the first S are synthetic."""

    images: Tensor  # (N, C, H, W), from 0 to 1
    gaze_deg: Floats  # (N, 2)
    head_deg: Floats  # (N, 2); NaN if unknown
    landmarks_px: Floats  # (S, 10, 2)
    radius_px: Floats  # (S,)
    eye_shares: Floats  # (N - S, K): the share that each of K real eyes has in each real image
    mirrored: NDArray[np.bool_]  # (N,): which images augmentation has mirrored
    group_size: int = 1  # this many synthetic eyes in a row are gazes of one person
    before_camera: bool = False  # whether the synthetic eyes have been through no camera yet

    @property
    def synthetic_count(self) -> int:
        """Return S, the number of synthetic eyes."""
        return len(self.radius_px)

    def alike_in_groups(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return (N, ...) values in which each group of synthetic eyes has its first eye's."""
        firsts = np.arange(len(values))
        firsts[: self.synthetic_count] -= firsts[: self.synthetic_count] % self.group_size
        return values[firsts]

    def kappa_deg(self, mean_deg: Tensor, offsets_deg: Tensor) -> Tensor:
        """Return each image's (N, 2) angle kappa, from the (2,) mean and each eye's (K, 2) offset.

        The offsets are centred, so that `mean_deg` is the mean. Kappa is mirrored with its image.
        """
        shares = upload(np.pad(self.eye_shares, ((self.synthetic_count, 0), (0, 0))), offsets_deg)
        kappa_deg = mean_deg + shares @ (offsets_deg - offsets_deg.mean(0))
        return mirror_gaze(kappa_deg, upload(self.mirrored, kappa_deg))

    def targets(self) -> Targets:
        """Return the labels as tensors, on the images' device."""
        return Targets(
            gaze_deg=upload(self.gaze_deg, self.images),
            landmarks_px=upload(self.landmarks_px, self.images),
            radius_px=upload(self.radius_px, self.images),
            head_deg=upload(self.head_deg, self.images),
            group_size=self.group_size,
        )


@dataclass(frozen=True)
class HybridBatches:
    """The batches of the paper's hybrid training, in which a share of the eyes is synthetic.

    An epoch shows each real eye once or, if there are none, each synthetic one. Without
    `uses_synthetic`, more real eyes fill the synthetic share, so that every model in an ablation
    trains on as many images. Synthetic eyes come in groups of `group_size` gazes of one person,
    which are never parted.
    """

    synthetic: Eyes
    real: Eyes | None
    batch_size: int
    synthetic_share: float
    uses_synthetic: bool = True
    group_size: int = 1

    def __len__(self) -> int:
        if self.real is None:
            groups_per_batch = max(self.batch_size // self.group_size, 1)
            return math.ceil(len(self.synthetic.rows) / (groups_per_batch * self.group_size))
        return math.ceil(len(self.real.rows) / (self.batch_size - self.synthetic_count))

    @property
    def eye_count(self) -> int:
        """Return how many eyes have a kappa of their own. With no real ones, one stands in."""
        return 1 if self.real is None else self.real.eye_count

    @property
    def synthetic_count(self) -> int:
        """Return the places for synthetic eyes in each batch, which always leave a real one.

        Any share above 0 gets at least one group, where that fits.
        """
        count = round(self.batch_size * self.synthetic_share)
        if self.synthetic_share:
            count = max(count, self.group_size)
        count = min(count, self.batch_size - 1)
        return count - count % self.group_size

    def epoch(
        self, rng: np.random.Generator, device: torch.device, mixup_share: float
    ) -> Iterator[Batch]:
        """Yield one epoch's batches. `mixup_share` is the most of another eye that is mixed in."""
        synthetic_rows, real_rows = self._shuffled_rows(rng)
        # Batches are nearly equal in size, so that batch norm never meets a tiny last one.
        groups = synthetic_rows.reshape(-1, self.group_size)
        synthetic_parts = [part.ravel() for part in np.array_split(groups, len(self))]
        real_parts = np.array_split(real_rows, len(self))
        for synthetic_part, real_part in zip(synthetic_parts, real_parts, strict=True):
            images, gaze_deg = self.synthetic.take(synthetic_part, device)
            head_deg = self.synthetic.head_deg(synthetic_part)
            landmarks_px, radius_px = self.synthetic.store.eyeballs(synthetic_part)
            eye_shares: Floats = np.zeros((0, self.eye_count))
            if self.real is not None:
                real_images, real_deg, eye_shares = self.real.take_with_mixup(
                    real_part, device, mixup_share, rng
                )
                # Real images may be faces, which cannot be joined even to an empty set of eyes.
                images = torch.cat([images, real_images]) if len(images) else real_images
                gaze_deg = np.vstack([gaze_deg, real_deg])
                head_deg = np.vstack([head_deg, self.real.head_deg(real_part)])
            mirrored = np.zeros(len(images), bool)
            yield Batch(
                images,
                gaze_deg,
                head_deg,
                landmarks_px,
                radius_px,
                eye_shares,
                mirrored,
                self.group_size,
                self.synthetic.store.source.before_camera,
            )

    def _shuffled_rows(self, rng: np.random.Generator) -> tuple[Rows, Rows]:
        """Return an epoch's synthetic and real rows. `np.resize` repeats rows that run out."""
        synthetic_rows = rng.permutation(self.synthetic.rows.reshape(-1, self.group_size)).ravel()
        no_rows = synthetic_rows[:0]
        if self.real is None:
            return synthetic_rows, no_rows
        real_rows = rng.permutation(self.real.rows)
        synthetic_places = len(self) * self.synthetic_count
        if self.uses_synthetic:
            return np.resize(synthetic_rows, synthetic_places), real_rows
        return no_rows, np.resize(real_rows, len(real_rows) + synthetic_places)
