"""Train the person transform to undo random distortions of true histories (Algorithm 2)."""

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn import functional

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.progress import track
from gazeline.refinement.field import Field
from gazeline.refinement.heatmaps import MAP_HEIGHT_PX, MAP_WIDTH_PX, history_map, point_map
from gazeline.refinement.history import histories, shuffled
from gazeline.refinement.person_transform import PersonTransform
from gazeline.storage.settings import TrainPt
from gazeline.storage.tables import named

_MAP_SIZE_PX = np.array([MAP_WIDTH_PX, MAP_HEIGHT_PX])


def train_transform(labelled: pl.DataFrame, settings: TrainPt, seed: int) -> PersonTransform:
    """Learn from ground truth alone, so that the transform suits any estimator."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    labelled = labelled.drop_nulls(named("true_"))
    transform = PersonTransform.for_field(Field.of(labelled))
    points = transform.to_map(labelled.select(named("true_")).to_numpy())
    paths = [(points[rows], timed) for rows, timed in histories(labelled)]
    noise = settings.noise_deg / transform.reach_deg.numpy()[::-1]

    transform.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(transform.parameters(), settings.learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.steps)
    for _ in track(range(settings.steps), "training the person transform"):
        examples = []
        for choice in rng.integers(len(paths), size=settings.batch_size):
            path, timed = paths[choice]
            clean = _excerpt(path, timed, rng)
            distorted = distort(clean, settings, rng)
            distorted += rng.normal(0, noise * rng.uniform(), clean.shape)
            examples.append(
                [point_map(rng.choice(distorted)), *map(history_map, (distorted, clean))]
            )
        maps = torch.from_numpy(np.array(examples))
        loss = _map_loss(transform(maps[:, :2]), maps[:, 1:2], maps[:, 2:])
        if not loss.isfinite():
            raise GazelineError("The transform's loss is not finite. Lower train_pt.learning_rate.")
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
    return transform


def distort(points: Floats, settings: TrainPt, rng: np.random.Generator) -> Floats:
    """(N, 2) map points under one random affine."""
    scale_x, scale_y, turn, shear, *shift = rng.uniform(-1, 1, 6)
    angle = np.radians(settings.rotation_deg * turn)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = np.eye(2) + np.array(
        [[settings.scale * scale_x, settings.shear * shear], [0, settings.scale * scale_y]]
    )
    # In pixels, where a rotation is one: the map is not square.
    moved = (points * _MAP_SIZE_PX) @ (rotation @ stretch).T / _MAP_SIZE_PX
    return np.asarray(moved + 2 * settings.shift * np.array(shift))


def _excerpt(path: Floats, timed: bool, rng: np.random.Generator) -> Floats:
    """At least half of a history, so that a few people give many maps."""
    length = rng.integers((len(path) + 1) // 2, len(path) + 1)
    start = rng.integers(len(path) - length + 1)
    return (path if timed else shuffled(path, rng))[start : start + length]


def _map_loss(affines: Tensor, distorted: Tensor, clean: Tensor) -> Tensor:
    """Eq. 4, between the transformed history and the clean one."""
    grid = functional.affine_grid(affines, list(distorted.shape), align_corners=False)
    restored = functional.grid_sample(distorted, grid, align_corners=False)
    # Cross-entropy is unbounded at 0 and 1, so both maps keep clear of them.
    return functional.binary_cross_entropy(0.1 + 0.8 * restored, 0.1 + 0.8 * clean)
