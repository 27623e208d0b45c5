"""Train the Person-specific Transform to undo random distortions of true histories.

The distortions are the paper's Algorithm 2, and the loss is its Eq. 4. Points here are screen
points: (x, y), from -1 to 1 across the field of view.
"""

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
from gazeline.models.adam import Adam
from gazeline.progress import track
from gazeline.refinement.field import field_of, screen_field, true_range
from gazeline.refinement.gaze_log import GazeLog, group_rows, has_screens
from gazeline.refinement.person_transform import (
    MAP_HEIGHT_PX,
    MAP_WIDTH_PX,
    SCREEN_SHARE,
    apply_affine,
    history_map,
    ordered_path,
    point_map,
)
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.config.settings import TrainPt
from gazeline.storage.tables.columns import PIXELS, quantities_in

# The paper's distortions were not published, so these are gazeline's own.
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
# `gazeline train-pt` fine-tunes with these. The pipeline uses `train_pt` in params.yaml instead,
# which has fewer steps and more noise.
TRUTH_SETTINGS = replace(SHIPPED_SETTINGS, steps=600, learning_rate=0.001)

# A sampler draws a true (N, 2) path, and gives its screen's width over its height.
type PathSampler = Callable[[np.random.Generator], tuple[Floats, float]]

_USES_OF_AN_EXAMPLE = 8  # since drawing its maps costs more than learning from them
_MAX_EXAMPLES = 30_000  # whose maps take 0.8 GB
_UNDISTORTED_SHARE = 0.2  # so that the network leaves a history alone when in doubt
_WARM_UP_SHARE = 0.1  # of the steps
_GRID_SHARE = 0.1  # of simulated viewers, who look at a grid of targets


def train_on_simulation(settings: TrainPt = SHIPPED_SETTINGS, seed: int = 0) -> PersonTransform:
    """Train a new transform on simulated viewing. The defaults make the one that is shipped."""

    def simulate(rng: np.random.Generator) -> tuple[Floats, float]:
        return _simulated_path(rng), rng.uniform(1.2, 1.9)

    torch.manual_seed(seed)
    return _train(PersonTransform(), simulate, settings, seed)


def train_on_truth(
    table: pl.DataFrame, settings: TrainPt, seed: int = 0, screen_px: Floats | None = None
) -> PersonTransform:
    """Fine-tune the shipped transform. It reads no prediction, so the result suits any estimator.

    Args:
        table: A gaze table with `person`, and `true_…` columns in degrees or pixels.
        settings: The length of the training and the distortions, such as `TRUTH_SETTINGS`.
        seed: The seed of the distortions and the batches.
        screen_px: The screen's width and height. Without it or the table's own screen columns,
            the range of the truth stands for the screen.
    """
    paths, aspect = _true_paths(table, screen_px)

    def excerpt(rng: np.random.Generator) -> tuple[Floats, float]:
        """Take at least half of a history, so that a few people give many different maps."""
        points = paths[rng.integers(len(paths))]
        length = rng.integers((len(points) + 1) // 2, len(points) + 1)
        start = rng.integers(len(points) - length + 1)
        return points[start : start + length], aspect

    return _train(PersonTransform.load(), excerpt, settings, seed)


def random_affine(settings: TrainPt, aspect: float, rng: np.random.Generator) -> Floats:
    """Draw one (3, 2) distortion, for a screen whose width over its height is `aspect`."""
    scale_x, scale_y, turn, shear, *shift = rng.uniform(-1, 1, 6)
    angle = np.radians(settings.rotation_deg * turn)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = np.eye(2) + np.array(
        [[settings.scale * scale_x, settings.shear * shear], [0, settings.scale * scale_y]]
    )
    size = np.array([aspect, 1])  # the rotation is rigid in pixels, and not in screen points
    linear = (rotation @ stretch) * size / size[:, None]
    return np.vstack([linear.T, 2 * settings.shift * np.array(shift)])


def distort(points: Floats, settings: TrainPt, aspect: float, rng: np.random.Generator) -> Floats:
    """Apply Algorithm 2: one random affine for all (N, 2) points, and noise for each of them."""
    affine = random_affine(settings, aspect, rng)
    noise_sd = 2 * settings.noise * rng.uniform() ** 2
    if rng.uniform() < _UNDISTORTED_SHARE:
        affine = np.eye(3, 2)
    return apply_affine(points, affine) + rng.normal(0, noise_sd, points.shape)


def map_loss(affines: Tensor, distorted: Tensor, clean: Tensor) -> Tensor:
    """Return Eq. 4, between distorted maps that are warped by (N, 2, 3) affines and clean maps."""
    on_map = affines * torch.tensor([1, 1, SCREEN_SHARE])
    grid = functional.affine_grid(on_map, list(distorted.shape), align_corners=False)
    restored = functional.grid_sample(distorted, grid, align_corners=False)
    # Cross-entropy is unbounded at 0 and 1, so both maps keep clear of them.
    return functional.binary_cross_entropy(0.1 + 0.8 * restored, 0.1 + 0.8 * clean)


def _train(
    network: PersonTransform, sample_path: PathSampler, settings: TrainPt, seed: int
) -> PersonTransform:
    rng = np.random.default_rng(seed)
    examples = _draw_examples(sample_path, settings, rng)
    optimiser = Adam(network.parameters())
    for step in track(range(settings.steps), "training the person transform"):
        done_share = (step + 0.5) / settings.steps
        rate_share = min(done_share / _WARM_UP_SHARE, 1 - done_share)
        batch = torch.from_numpy(rng.integers(len(examples), size=settings.batch_size))
        maps = examples[batch] / 255
        loss = map_loss(network(maps[:, :2]), distorted=maps[:, 1:2], clean=maps[:, 2:])
        if not loss.isfinite():
            raise GazelineError("The transform's loss is not finite. Lower train_pt.learning_rate.")
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step(settings.learning_rate * rate_share)
    return network


def _draw_examples(sample_path: PathSampler, settings: TrainPt, rng: np.random.Generator) -> Tensor:
    """Return (N, 3, 72, 128) bytes: maps of a point, its distorted history and the clean one."""
    wanted = math.ceil(settings.steps * settings.batch_size / _USES_OF_AN_EXAMPLE)
    count = min(wanted, _MAX_EXAMPLES)
    examples = torch.empty(count, 3, MAP_HEIGHT_PX, MAP_WIDTH_PX, dtype=torch.uint8)
    for number in track(range(count), "drawing histories"):
        clean, aspect = sample_path(rng)
        distorted = distort(clean, settings, aspect, rng)
        point = distorted[rng.integers(len(distorted))]
        maps = [point_map(point), history_map(distorted), history_map(clean)]
        examples[number] = torch.from_numpy(np.rint(255 * np.stack(maps)))
    return examples


def _true_paths(table: pl.DataFrame, screen_px: Floats | None) -> tuple[list[Floats], float]:
    """Return the true path of each eye of each person, and the field's width over its height."""
    found = quantities_in(table.columns, "true_")
    if not found:
        raise GazelineError(
            "Training needs true_pitch_deg and true_yaw_deg, or true_x_px and true_y_px."
        )
    knows_screen = screen_px is not None or has_screens(table, PIXELS)
    quantities = PIXELS if knows_screen and PIXELS in found else found[0]
    log = GazeLog(table, quantities, None, by_screen=has_screens(table, quantities))

    people, ranges = [], []
    for name in log.people:
        samples = log[name]
        if own_range := true_range(samples, log.unit):
            people.append(samples)
            ranges.append(own_range)
    if not people:
        raise GazelineError("No row has truth, so there is nothing to train on.")

    if log.unit == "screen":
        field = screen_field(None)
    elif log.unit == "px" and screen_px is not None:
        field = screen_field(screen_px)
    else:
        field = field_of(ranges, log.unit)

    paths = []
    for samples in people:
        labelled = np.flatnonzero(np.isfinite(samples.truth).all(1) & samples.fits)
        points = field.to_screen(field.unwrap(samples.truth))
        for rows in group_rows(samples.eye[labelled]):
            paths.append(ordered_path(points, samples, labelled[rows]))

    if log.unit == "deg":
        height, width = field.size
    else:
        width, height = field.size * np.nanmedian(log.scale, 0)
    return paths, float(np.clip(width / height, 0.5, 2))


def _simulated_path(rng: np.random.Generator) -> Floats:
    """Return the (N, 2) fixations of one simulated viewer."""
    # A quarter have 20 to 300 fixations, a quarter 300 to 2,000, and half 2,000 to 12,000.
    log_length = np.interp(rng.uniform(0, 4), [0, 1, 2, 4], np.log([20, 300, 2000, 12_000]))
    length = round(np.exp(log_length))
    if rng.uniform() < _GRID_SHARE:
        intervals = rng.integers(2, 7, 2)
        targets = rng.integers(0, intervals + 1, (length, 2))
        return np.asarray((2 * targets / intervals - 1) * 0.95)

    # Interest gathers at the centre, more for some viewers and tasks than for others.
    sd = np.exp(rng.uniform(np.log(0.3), np.log(0.9)) + rng.normal(0, 0.08, 2))
    points = rng.normal(rng.normal(0, 0.03, 2), sd, (4 * length + 50, 2))
    anywhere = rng.uniform(size=len(points)) < rng.uniform() ** 3
    points[anywhere] = rng.uniform(-1, 1, (anywhere.sum(), 2))
    # Little of interest lies at the very edge, so the density fades before it.
    edge = 1 - rng.uniform(0, 0.3) * rng.uniform(size=points.shape)
    points = points[(np.abs(points) < edge).all(1)][:length]
    if rng.uniform() < 0.5:
        return points  # in random order, as a history without times is

    # Most saccades are short, so within each scene the points are visited along one direction.
    scenes = np.arange(len(points)) // rng.integers(4, 30)
    directions = rng.normal(size=(scenes[-1] + 1, 2))
    distance_along = (points * directions[scenes]).sum(1)
    return points[np.lexsort((distance_along, scenes))]
