"""The training loop. `fit` runs the epochs, and `train_epoch` runs the steps of one."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gazeline.errors import GazelineError
from gazeline.geometry.angles import angular_error_deg
from gazeline.models import compute
from gazeline.models.adam import Adam
from gazeline.models.compute import upload
from gazeline.models.network import GazeNetwork
from gazeline.models.prediction import estimate
from gazeline.progress import say, track
from gazeline.storage.config.settings import Augment, Compute, Loss, Optimise
from gazeline.training.augmentation import augment, noisy_head_pose, random_mirror
from gazeline.training.checkpoint import Curve, Ema, TrainingState
from gazeline.training.data import Eyes, HybridBatches
from gazeline.training.distributed import distributed_forward, is_leader
from gazeline.training.losses import hybrid_losses
from gazeline.training.muon import Muon

VALIDATION_ERROR = "validation_error_deg"

_WARM_UP_SHARE = 0.1  # of the cosine schedule, while Adam's estimates of the gradient settle
_LINEAR_WARM_UP_SHARE, _LINEAR_DECAY_SHARE = 0.015, 0.7  # the rate is constant in between
# Each real eye's offset from the mean kappa is learnt in this large unit, so that it moves faster
# than the network can memorise that person.
_KAPPA_OFFSET_UNIT_DEG = 40.0
# This L2 penalty on the offsets leaves to the network whatever it can really see in an image.
_KAPPA_OFFSET_PENALTY = 0.01


@dataclass(frozen=True)
class Recipe:
    """Every setting that shapes the weights, apart from the data."""

    optimise: Optimise
    loss: Loss
    augment: Augment
    compute: Compute
    seed: int
    last_epoch: int  # at most `optimise.epochs`, which sets the schedule


def fit(
    network: GazeNetwork,
    batches: HybridBatches,
    validation: Eyes | None,
    recipe: Recipe,
    checkpoint: Path,
    on_epoch: Callable[[Curve], None],
) -> Curve:
    """Train a network in place, and leave it with the EMA weights of its best epoch.

    The training resumes from `checkpoint` if that exists, and writes it after every epoch. It then
    calls `on_epoch` with the curve so far, and at the end it returns the whole curve.
    """
    state = initial_state(network, batches, recipe)
    if checkpoint.exists():
        state.restore(checkpoint)
        say(f"  resuming after epoch {len(state.curve)}")

    epochs = range(len(state.curve), recipe.last_epoch)
    progress = track(range(len(epochs) * len(batches)), "training")
    for epoch in epochs:
        losses = train_epoch(state, batches, recipe, epoch, on_step=lambda: next(progress))
        entry = {"epoch": epoch + 1, **losses}
        if validation is not None:
            entry[VALIDATION_ERROR] = _mean_error_deg(state.ema.network, validation)
        state.curve.append(entry)
        if best_epoch(state.curve) == epoch + 1:
            state.best_weights = copy.deepcopy(state.ema.network.state_dict())
        if is_leader():
            state.save(checkpoint)
            on_epoch(state.curve)

    network.load_state_dict(state.best_weights)
    return state.curve


def initial_state(network: GazeNetwork, batches: HybridBatches, recipe: Recipe) -> TrainingState:
    """Move a network to its device, and give it an optimiser and an EMA."""
    network.to(compute.set_up(recipe.compute))
    kappa_offsets = torch.zeros(batches.eye_count, 2, device=network.device, requires_grad=True)
    optimiser = _optimiser([*network.parameters(), kappa_offsets], recipe.optimise)
    ema = Ema(network)
    ema.network.views = 1  # comparing epochs needs no test-time augmentation
    return TrainingState(network, ema, kappa_offsets, optimiser, distributed_forward(network))


def _optimiser(weights: list[Tensor], settings: Optimise) -> Adam:
    if settings.optimiser == "muon":
        return Muon(weights, settings.weight_decay)
    return Adam(weights, settings.weight_decay, is_decoupled=settings.optimiser == "adamw")


def train_epoch(
    state: TrainingState,
    batches: HybridBatches,
    recipe: Recipe,
    epoch: int,
    on_step: Callable[[], object] = lambda: None,
) -> dict[str, float]:
    """Train for the epoch with this number, counted from 0, and return the mean of each loss."""
    network, optimiser = state.network.train(), state.optimiser
    use_bf16 = compute.precision(recipe.compute) == "bf16"
    ema_steps = max(recipe.optimise.averaged_share * recipe.optimise.epochs * len(batches), 1)
    rng = np.random.default_rng([recipe.seed, epoch])
    torch.manual_seed(int(rng.integers(2**32)))  # for dropout in a user's own network

    # The sums stay on the device until the epoch ends, so that a GPU never waits for a read.
    sums: dict[str, Tensor | float] = defaultdict(float)
    for step, plain_batch in enumerate(batches.epoch(rng, network.device, recipe.augment.blend)):
        on_step()
        batch = augment(plain_batch, recipe.augment, rng)
        if network.views > 1:  # test-time augmentation will show it mirror images
            batch = random_mirror(batch, rng)
        head_deg = noisy_head_pose(batch, rng) if network.uses_head_pose else batch.head_deg

        with torch.autocast(network.device.type, torch.bfloat16, enabled=use_bf16):
            output = state.forward(batch.images, upload(head_deg, batch.images))
        offsets_deg = _KAPPA_OFFSET_UNIT_DEG * state.kappa_offsets
        kappa_deg = batch.kappa_deg(network.kappa_deg, offsets_deg)
        targets = batch.targets()
        losses = hybrid_losses(output, kappa_deg, targets, recipe.loss, network.angular_loss)
        losses["gaze"] = losses["gaze"] + _KAPPA_OFFSET_PENALTY * offsets_deg.square().mean()

        done_share = (epoch + (step + 0.5) / len(batches)) / recipe.optimise.epochs
        optimiser.zero_grad()
        torch.autograd.backward(list(losses.values()))
        optimiser.step(learning_rate(recipe.optimise, done_share))

        # For its first `ema_steps` the EMA is a plain mean, so the initial weights leave no trace.
        steps_done = epoch * len(batches) + step + 1
        state.ema.update(network, decay=1 - 1 / min(ema_steps, steps_done))
        for name, loss in losses.items():
            sums[name] += loss.detach()

    means = {f"{name}_loss": float(total) / len(batches) for name, total in sums.items()}
    if not all(math.isfinite(mean) for mean in means.values()):
        raise GazelineError(
            f"The loss is not finite in epoch {epoch + 1}. Lower the learning_rate."
        )
    return means


def learning_rate(settings: Optimise, done_share: float) -> float:
    """Return the learning rate once `done_share` of the training, from 0 to 1, is done."""
    if settings.schedule == "steps":  # HybridGazeNet's: a tenth after 20 and 60 of 100 epochs
        drops = sum(1 for milestone in (0.2, 0.6) if done_share > milestone)
        return settings.learning_rate * 0.1**drops
    if settings.schedule == "tenths":  # ETH-XGaze's: a tenth after every ten epochs
        return settings.learning_rate * 0.1 ** math.floor(done_share * settings.epochs / 10)
    if settings.schedule == "halving":  # InitNet's: a half after every epoch
        return settings.learning_rate * 0.5 ** math.floor(done_share * settings.epochs)
    if settings.schedule == "linear":
        rising, falling = done_share / _LINEAR_WARM_UP_SHARE, (1 - done_share) / _LINEAR_DECAY_SHARE
        return settings.learning_rate * min(rising, 1, falling)
    warm_up = min(done_share / _WARM_UP_SHARE, 1)
    return settings.learning_rate * warm_up * (1 + math.cos(math.pi * done_share)) / 2


def best_epoch(curve: Curve) -> int:
    """Return the latest epoch, counted from 1, with the lowest validation error.

    Without validation, that is the last epoch.
    """
    best = min(reversed(curve), key=lambda entry: entry.get(VALIDATION_ERROR, 0))
    return int(best["epoch"])


def _mean_error_deg(network: GazeNetwork, eyes: Eyes) -> float:
    gaze_deg = estimate(network, eyes.store, eyes.rows).gaze_deg
    return float(angular_error_deg(gaze_deg, eyes.store.gaze_deg[eyes.rows]).mean())
