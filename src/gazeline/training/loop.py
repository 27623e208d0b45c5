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
from gazeline.models.estimate import estimate, to_input
from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.models.losses import Targets, hybrid_losses
from gazeline.progress import say, track
from gazeline.storage.settings import Augment, Compute, Loss, Optimise
from gazeline.training.augment import augment
from gazeline.training.batches import Eyes, HybridBatches
from gazeline.training.checkpoint import Curve, State

VALIDATION_ERROR = "validation_error_deg"

_WARM_UP_SHARE = 0.1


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
    network: HybridGazeNet,
    batches: HybridBatches,
    validation: Eyes | None,
    recipe: Recipe,
    checkpoint: Path,
    on_epoch: Callable[[Curve], None],
) -> Curve:
    """Train in place, going on from `checkpoint` if it exists. End on the best epoch's weights."""
    device = compute.set_up(recipe.compute)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(
        network.parameters(),
        weight_decay=recipe.optimise.weight_decay,
        decoupled_weight_decay=recipe.optimise.optimiser == "adamw",
        fused=True,
    )
    state = State(network, copy.deepcopy(network), optimiser)
    if checkpoint.exists():
        state.restore(checkpoint)
        say(f"  resuming after epoch {len(state.curve)}")

    for epoch in track(range(len(state.curve), recipe.last_epoch), "training"):
        entry = {"epoch": epoch + 1, **_train_epoch(state, batches, recipe, epoch)}
        if validation is not None:
            gaze_deg = estimate(state.averaged, validation.store, validation.rows).gaze_deg
            errors_deg = angular_error_deg(gaze_deg, validation.store.gaze_deg[validation.rows])
            entry[VALIDATION_ERROR] = float(errors_deg.mean())
        state.curve.append(entry)
        if best_epoch(state.curve) == epoch + 1:
            state.best_weights = copy.deepcopy(state.averaged.state_dict())
        state.save(checkpoint)
        on_epoch(state.curve)

    network.load_state_dict(state.best_weights)
    return state.curve


def best_epoch(curve: Curve) -> int:
    """The epoch, counted from 1, with the lowest validation error; without one, the last."""
    return int(min(reversed(curve), key=lambda entry: entry.get(VALIDATION_ERROR, 0))["epoch"])


def learning_rate(settings: Optimise, done_share: float) -> float:
    if settings.schedule == "steps":  # the paper's: a tenth after 20 and 60 of 100 epochs
        return settings.learning_rate * 0.1 ** ((done_share > 0.2) + (done_share > 0.6))
    warm_up = min(done_share / _WARM_UP_SHARE, 1)
    return settings.learning_rate * warm_up * (1 + math.cos(math.pi * done_share)) / 2


def _train_epoch(
    state: State, batches: HybridBatches, recipe: Recipe, epoch: int
) -> dict[str, float]:
    network, optimiser = state.network.train(), state.optimiser
    averaged_steps = max(recipe.optimise.averaged_share * recipe.optimise.epochs * len(batches), 1)
    device, bf16 = network.kappa.device, compute.precision(recipe.compute) == "bf16"
    rng = np.random.default_rng([recipe.seed, epoch])
    means: dict[str, float] = defaultdict(float)
    for step, clean in enumerate(batches.epoch(rng)):
        done_share = (epoch + (step + 0.5) / len(batches)) / recipe.optimise.epochs
        optimiser.param_groups[0]["lr"] = learning_rate(recipe.optimise, done_share)

        batch = augment(clean, recipe.augment, rng)
        labels = (batch.gaze_deg, batch.landmarks_px, batch.radius_px)
        targets = Targets(*(torch.tensor(x, dtype=torch.float32, device=device) for x in labels))
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            output = network(to_input(batch.patches, device))
        losses = hybrid_losses(output, targets, recipe.loss)

        optimiser.zero_grad()
        torch.autograd.backward(list(losses.values()))
        optimiser.step()
        state.average(1 / min(averaged_steps, epoch * len(batches) + step + 1))

        for name, loss in losses.items():
            if not loss.isfinite():
                raise GazelineError(
                    f"The {name} loss is not finite in epoch {epoch + 1}. Lower the learning_rate."
                )
            means[f"{name}_loss"] += loss.item() / len(batches)
    return means
