"""Train the person transform to undo random distortions of true histories (Algorithm 2)."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn import functional

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.progress import track
from gazeline.refinement.default_method.fitting import field_of
from gazeline.refinement.default_method.person_stats import true_viewing
from gazeline.refinement.field import Field, screen_field
from gazeline.refinement.gaze_log import GazeLog, Samples, has_screens
from gazeline.refinement.heatmaps import (
    MAP_HEIGHT_PX,
    MAP_WIDTH_PX,
    SCREEN_SHARE,
    history_map,
    point_map,
)
from gazeline.refinement.person_transform import moved, path
from gazeline.refinement.tally import grouped
from gazeline.refinement.transform_network import PersonTransform
from gazeline.refinement.viewing import simulated_path
from gazeline.storage.settings import TrainPt
from gazeline.storage.tables.columns import PIXELS, quantities_in

SHIPPED_SETTINGS = TrainPt(
    steps=2500,
    batch_size=32,
    learning_rate=0.003,
    scale=0.25,
    rotation_deg=5,
    shear=0.05,
    shift=0.05,
    noise=0.06,
)
TRUTH_SETTINGS = replace(SHIPPED_SETTINGS, steps=600, learning_rate=0.001)

# A true path on screen, and the screen's width over its height.
Draw = Callable[[np.random.Generator], tuple[Floats, float]]

_SHOWINGS = 8  # of each example, since drawing one costs more than learning from it
_MAX_EXAMPLES = 30_000
_UNDISTORTED_SHARE = 0.2  # so that it leaves a history alone when in doubt


def train_on_simulation(settings: TrainPt = SHIPPED_SETTINGS, seed: int = 0) -> PersonTransform:
    """From nothing. With these defaults, it makes the transform that ships with gazeline."""
    torch.manual_seed(seed)
    return _train(
        PersonTransform(), lambda rng: (simulated_path(rng), rng.uniform(1.2, 1.9)), settings, seed
    )


def train_on_truth(
    table: pl.DataFrame, settings: TrainPt, seed: int = 0, screen_px: Floats | None = None
) -> PersonTransform:
    """Go on from the shipped transform, with a gaze table's truth alone: it suits any estimator."""
    found = quantities_in(table.columns, "true_")
    if not found:
        raise GazelineError(
            "Training needs true_pitch_deg and true_yaw_deg, or true_x_px and true_y_px."
        )
    quantities = found[0] if screen_px is None and not has_screens(table, PIXELS) else found[-1]
    log = GazeLog(table, quantities, None, by_screen=has_screens(table, quantities))
    people = [(log[name], true_viewing(log[name], log.unit)) for name in log.people]
    viewings = [viewing for _, viewing in people if viewing]
    if not viewings:
        raise GazelineError("No row has truth, so there is nothing to train on.")
    field = field_of(viewings, log.unit)
    if log.unit == "screen" or (screen_px is not None and quantities == PIXELS):
        field = screen_field(None if log.unit == "screen" else screen_px)
    paths = [each for samples, viewing in people if viewing for each in _paths(samples, field)]
    width, height = (
        field.size[::-1] if log.unit == "deg" else field.size * np.nanmedian(log.scale, 0)
    )
    aspect = float(np.clip(width / height, 0.5, 2))

    def excerpt(rng: np.random.Generator) -> tuple[Floats, float]:
        """At least half of a history, so that a few people give many maps."""
        points = paths[rng.integers(len(paths))]
        length = rng.integers((len(points) + 1) // 2, len(points) + 1)
        start = rng.integers(len(points) - length + 1)
        return points[start : start + length], aspect

    return _train(PersonTransform.load(), excerpt, settings, seed)


def random_affine(settings: TrainPt, aspect: float, rng: np.random.Generator) -> Floats:
    """One (3, 2) distortion of screen points, for `moved`."""
    scale_x, scale_y, turn, shear, *shift = rng.uniform(-1, 1, 6)
    angle = np.radians(settings.rotation_deg * turn)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = np.eye(2) + np.array(
        [[settings.scale * scale_x, settings.shear * shear], [0, settings.scale * scale_y]]
    )
    size = np.array([aspect, 1])  # in pixels, where a rotation is one
    linear = (rotation @ stretch) * size / size[:, None]
    return np.vstack([linear.T, 2 * settings.shift * np.array(shift)])


def distort(points: Floats, settings: TrainPt, aspect: float, rng: np.random.Generator) -> Floats:
    """Algorithm 2: one affine for all of the (N, 2) screen points, and noise for each."""
    affine, noise = random_affine(settings, aspect, rng), 2 * settings.noise * rng.uniform() ** 2
    if rng.uniform() < _UNDISTORTED_SHARE:
        affine = np.eye(3, 2)
    return moved(points, affine) + rng.normal(0, noise, points.shape)


def map_loss(affines: Tensor, distorted: Tensor, clean: Tensor) -> Tensor:
    """Eq. 4, between the transformed history's map and the clean one's."""
    on_map = affines * torch.tensor([1, 1, SCREEN_SHARE])
    grid = functional.affine_grid(on_map, list(distorted.shape), align_corners=False)
    restored = functional.grid_sample(distorted, grid, align_corners=False)
    # Cross-entropy is unbounded at 0 and 1, so both maps keep clear of them.
    return functional.binary_cross_entropy(0.1 + 0.8 * restored, 0.1 + 0.8 * clean)


def _paths(samples: Samples, field: Field) -> list[Floats]:
    known = np.flatnonzero(np.isfinite(samples.truth).all(1) & samples.fits)
    points = field.to_screen(field.unwrap(samples.truth))
    return [path(points, samples, known[rows]) for rows in grouped(samples.eye[known])]


def _train(transform: PersonTransform, draw: Draw, settings: TrainPt, seed: int) -> PersonTransform:
    rng = np.random.default_rng(seed)
    count = min(math.ceil(settings.steps * settings.batch_size / _SHOWINGS), _MAX_EXAMPLES)
    examples = torch.empty(count, 3, MAP_HEIGHT_PX, MAP_WIDTH_PX, dtype=torch.uint8)
    for number in track(range(count), "drawing histories"):
        clean, aspect = draw(rng)
        distorted = distort(clean, settings, aspect, rng)
        drawn = np.stack([point_map(rng.choice(distorted)), *map(history_map, (distorted, clean))])
        examples[number] = torch.from_numpy(np.rint(255 * drawn))

    optimiser = torch.optim.Adam(transform.parameters())
    for step in track(range(settings.steps), "training the person transform"):
        done_share = (step + 0.5) / settings.steps
        rate = settings.learning_rate * min(done_share / 0.1, 1 - done_share)
        optimiser.param_groups[0]["lr"] = rate
        maps = examples[torch.from_numpy(rng.integers(count, size=settings.batch_size))] / 255
        loss = map_loss(transform(maps[:, :2]), maps[:, 1:2], maps[:, 2:])
        if not loss.isfinite():
            raise GazelineError("The transform's loss is not finite. Lower train_pt.learning_rate.")
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    return transform
