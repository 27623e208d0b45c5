"""The training loop."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from gazeline.errors import GazelineError
from gazeline.geometry.angles import angular_error_deg
from gazeline.models import compute
from gazeline.models.network import GazeNetwork
from gazeline.models.prediction import estimate
from gazeline.progress import say, track
from gazeline.storage.settings import Augment, Compute, Loss, Optimise
from gazeline.training.augmentation import augment, mirror_some
from gazeline.training.checkpoint import Curve, State
from gazeline.training.data import Eyes, HybridBatches
from gazeline.training.distributed import is_leader, shared_forward
from gazeline.training.losses import hybrid_losses

VALIDATION_ERROR = "validation_error_deg"

_WARM_UP_SHARE = 0.1
# An eye's own kappa must move faster than the network can learn that person by heart.
_OWN_KAPPA_UNIT_DEG = 40.0
_OWN_KAPPA_WEIGHT = 0.01  # on its square, which leaves to the network what it can really see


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
    """Train in place, going on from `checkpoint` if it exists. End on the best epoch's weights."""
    state = start(network, batches, recipe)
    if checkpoint.exists():
        state.restore(checkpoint)
        say(f"  resuming after epoch {len(state.curve)}")

    epochs = range(len(state.curve), recipe.last_epoch)
    steps = track(range(len(epochs) * len(batches)), "training")
    for epoch in epochs:
        entry = {"epoch": epoch + 1, **train_epoch(state, batches, recipe, epoch, steps.__next__)}
        if validation is not None:
            gaze_deg = estimate(state.averaged, validation.store, validation.rows).gaze_deg
            errors_deg = angular_error_deg(gaze_deg, validation.store.gaze_deg[validation.rows])
            entry[VALIDATION_ERROR] = float(errors_deg.mean())
        state.curve.append(entry)
        if best_epoch(state.curve) == epoch + 1:
            state.best_weights = copy.deepcopy(state.averaged.state_dict())
        if is_leader():
            state.save(checkpoint)
            on_epoch(state.curve)

    network.load_state_dict(state.best_weights)
    return state.curve


def start(network: GazeNetwork, batches: HybridBatches, recipe: Recipe) -> State:
    network.to(compute.set_up(recipe.compute))
    own_kappas = torch.zeros(batches.eye_count, 2, device=network.device, requires_grad=True)
    optimiser = torch.optim.Adam(
        [*network.parameters(), own_kappas],
        weight_decay=recipe.optimise.weight_decay,
        decoupled_weight_decay=recipe.optimise.optimiser == "adamw",
        fused=True,
    )
    averaged = copy.deepcopy(network)
    averaged.views = 1  # enough to compare epochs
    return State(network, averaged, own_kappas, optimiser, shared_forward(network))


def best_epoch(curve: Curve) -> int:
    """The epoch, counted from 1, with the lowest validation error; without one, the last."""
    return int(min(reversed(curve), key=lambda entry: entry.get(VALIDATION_ERROR, 0))["epoch"])


def learning_rate(settings: Optimise, done_share: float) -> float:
    if settings.schedule == "steps":  # the paper's: a tenth after 20 and 60 of 100 epochs
        return settings.learning_rate * 0.1 ** ((done_share > 0.2) + (done_share > 0.6))
    if settings.schedule == "tenths":  # ETH-XGaze's: a tenth after every ten epochs
        return settings.learning_rate * 0.1 ** math.floor(done_share * settings.epochs / 10)
    if settings.schedule == "halving":  # InitNet's
        return settings.learning_rate * 0.5 ** math.floor(done_share * settings.epochs)
    warm_up = min(done_share / _WARM_UP_SHARE, 1)
    return settings.learning_rate * warm_up * (1 + math.cos(math.pi * done_share)) / 2


def train_epoch(
    state: State,
    batches: HybridBatches,
    recipe: Recipe,
    epoch: int,
    on_step: Callable[[], object] = lambda: None,
) -> dict[str, float]:
    """The mean of each loss. Nothing is read back before the end, so that a GPU never waits."""
    network, optimiser = state.network.train(), state.optimiser
    averaged_steps = max(recipe.optimise.averaged_share * recipe.optimise.epochs * len(batches), 1)
    device, bf16 = network.device, compute.precision(recipe.compute) == "bf16"
    rng = np.random.default_rng([recipe.seed, epoch])
    torch.manual_seed(int(rng.integers(2**32)))  # for dropout in a researcher's own network
    sums: dict[str, torch.Tensor | float] = defaultdict(float)
    for step, clean in enumerate(batches.epoch(rng, device, recipe.augment.blend)):
        on_step()
        done_share = (epoch + (step + 0.5) / len(batches)) / recipe.optimise.epochs
        optimiser.param_groups[0]["lr"] = learning_rate(recipe.optimise, done_share)

        batch = augment(clean, recipe.augment, rng)
        if network.views > 1:
            batch = mirror_some(batch, rng)
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            output = state.forward(batch.images)
        own_deg = _OWN_KAPPA_UNIT_DEG * state.own_kappas
        kappa_deg = batch.kappa_deg(network.kappa_deg, own_deg)
        losses = hybrid_losses(
            output, kappa_deg, batch.targets(), recipe.loss, network.angular_loss
        )
        losses["gaze"] = losses["gaze"] + _OWN_KAPPA_WEIGHT * own_deg.square().mean()

        optimiser.zero_grad()
        torch.autograd.backward(list(losses.values()))
        optimiser.step()
        state.average(1 / min(averaged_steps, epoch * len(batches) + step + 1))
        for name, loss in losses.items():
            sums[name] += loss.detach()

    means = {f"{name}_loss": float(total) / len(batches) for name, total in sums.items()}
    if not all(map(math.isfinite, means.values())):
        raise GazelineError(
            f"The loss is not finite in epoch {epoch + 1}. Lower the learning_rate."
        )
    return means
