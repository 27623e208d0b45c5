"""Set up, run and save a workspace's trainings: pretraining, each fold's, and the final one."""

import hashlib
import math
import shutil
import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from gazeline.errors import GazelineError
from gazeline.files import code_digest, digest, read_json
from gazeline.geometry.patch import PATCHES
from gazeline.models import compute
from gazeline.models.bundle import load_model, save_model
from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.models.network import GazeNetwork
from gazeline.models.prediction import calibrate_sigma
from gazeline.models.start import Start
from gazeline.progress import say
from gazeline.storage.card import CARD, WEIGHTS
from gazeline.storage.config import layout
from gazeline.storage.config.designs import DESIGNS
from gazeline.storage.config.settings import MODEL_NAMES, Optimise, Params
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.rows import subsample
from gazeline.storage.samples.store import Store
from gazeline.training.checkpoint import Curve
from gazeline.training.data import Eyes, HybridBatches
from gazeline.training.distributed import is_leader, wait_for_all
from gazeline.training.loop import VALIDATION_ERROR, Recipe, best_epoch, fit
from gazeline.training.own_networks import own_network

# It is called after each epoch with the training's key, which names its inputs, and the curve.
Reporter = Callable[[str, Curve], None]

_HELD_OUT_EVERY = 20  # one synthetic person in this many validates pretraining
_MAX_VALIDATION_ROWS = 50_000  # more would slow every epoch, and hardly steady the mean error

# The code that dvc.yaml lists for a training, which a bare node has no dvc.yaml to read from. With
# less in a checkpoint's key, a training that DVC starts again would resume its old weights.
TRAINING_CODE = (
    "files.py",
    "geometry/angles.py",
    "geometry/eyeball.py",
    "geometry/mirroring.py",
    "geometry/patch.py",
    "models",
    "storage/card.py",
    "storage/config",
    "storage/samples",
    "training",
)


@dataclass(frozen=True)
class _Job:
    """The inputs of one training."""

    network: GazeNetwork
    batches: HybridBatches
    validation: Eyes | None
    recipe: Recipe
    origin: object  # identifies the initial weights, in a form that can be hashed as JSON


def train(
    name: str,
    params: Params,
    report: Reporter = lambda key, curve: None,
    ablation_key: str = "",
    *,
    keep_checkpoint: bool = False,
) -> GazeNetwork:
    """Run one training of the workspace in the current folder, and save and return its network.

    An interrupted training resumes from its checkpoint if its params, data and code are unchanged.

    Args:
        name: "pretrain", a fold's number, or "final".
        params: The workspace's params.
        report: A function to call after each epoch.
        ablation_key: A key of `params.ablation`, to train that model in place of `model.name`.
        keep_checkpoint: Whether the last checkpoint stays once the network has been saved.
    """
    if params.model.starts_from_model:
        params = with_less_synthetic(params)
    if name == layout.PRETRAIN:
        job = _pretraining_job(params, ablation_key)
    else:
        job = _hybrid_job(name, params, ablation_key)
    precision = compute.precision(params.compute)
    key = _key(job, precision)
    checkpoint = layout.CHECKPOINTS / ablation_key / name / f"{key}.safetensors"
    if is_leader():
        for stale in set(checkpoint.parent.glob("*")) - {checkpoint}:
            stale.unlink(missing_ok=True)

    facts: dict[str, object] = {"key": key, "precision": precision, "epochs": 0, "curve": []}
    if params.model.starts_from_model:
        facts["start"] = asdict(Start.read(layout.BACKBONE))
    # A model that uses no synthetic eyes skips pretraining, and is saved with its initial weights.
    if name != layout.PRETRAIN or job.network.uses_synthetic:
        curve = _fit_and_calibrate(job, checkpoint, on_epoch=lambda curve: report(key, curve))
        facts |= {"epochs": best_epoch(curve), "curve": curve}
    if is_leader():
        save_model(job.network, layout.network(name, ablation_key), facts)
        if checkpoint.exists() and not keep_checkpoint:
            shutil.rmtree(checkpoint.parent)
    wait_for_all()
    return job.network


def with_less_synthetic(params: Params) -> Params:
    """Scale every part that synthetic eyes play in training by `model.synthetic_scale`."""
    scale, loss = params.model.synthetic_scale, params.loss
    return replace(
        params,
        pretrain=replace(
            params.pretrain,
            epochs=math.ceil(scale * params.pretrain.epochs),
            learning_rate=scale**2 * params.pretrain.learning_rate,
        ),
        train=replace(params.train, synthetic_share=scale * params.train.synthetic_share),
        loss=replace(
            loss,
            heatmap_weight=scale * loss.heatmap_weight,
            radius_weight=scale * loss.radius_weight,
            landmark_weight=scale * loss.landmark_weight,
            group_weight=scale * loss.group_weight,
        ),
    )


def untrained_network(params: Params, ablation_key: str) -> tuple[GazeNetwork, str]:
    """Build the network of `model.name` or of an ablation model, and hash what it was made from."""
    torch.manual_seed(params.seed)
    model = params.model
    name = params.ablation[ablation_key].name if ablation_key else model.name
    if name not in MODEL_NAMES:
        ablation_model = params.ablation[ablation_key]
        own = own_network(ablation_model, PATCHES[params.normalize.patch], model.views)
        return own, digest(own.architecture, *_source_files(Path(ablation_model.code)))

    if model.starts_from_model:
        network = _network_from_start(name, params)
        return network, digest(network.architecture, layout.BACKBONE)

    network = HybridGazeNet(
        name,
        model.width,
        model.decoder_width,
        model.views,
        backbone=model.backbone,
        head_pose=model.head_pose,
    )
    if model.initial_weights == "random":
        return network, digest(network.architecture, model.initial_weights)
    weights = load_file(layout.BACKBONE)
    if network.patch.channels == 1:  # a grey image is a colour one with three equal channels
        weights["conv1.weight"] = weights["conv1.weight"].sum(1, keepdim=True)
    network.backbone.load_state_dict(weights)
    return network, digest(network.architecture, layout.BACKBONE)


def _network_from_start(name: str, params: Params) -> HybridGazeNet:
    """Build a network with the start's backbone and widths, and copy every part that both have."""
    start = Start.read(layout.BACKBONE)
    if DESIGNS[start.architecture["name"]].patch != DESIGNS[name].patch:
        raise GazelineError(
            f"{start.name} reads other patches than {name}. Set model.initial_weights to random."
        )
    own = {"name": name, "views": params.model.views, "head_pose": params.model.head_pose}
    architecture: dict[str, Any] = start.architecture | own
    network = HybridGazeNet(**architecture)
    weights = load_file(layout.BACKBONE)
    del weights["sigma_scale"]  # each training calibrates its own
    if not params.loss.learns_kappa:
        del weights["kappa"]
    network.load_state_dict(weights, strict=False)
    return network


def _source_files(code: Path) -> list[Path]:
    paths = (code, *sorted(code.rglob("*")))
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]


def _pretraining_job(params: Params, ablation_key: str) -> _Job:
    """Set up the training on synthetic eyes alone, from which all others start."""
    store = Store(layout.SYNTHETIC)
    rows = np.arange(len(store))
    group_size = params.synthesize.gazes_per_person
    held_out = rows.reshape(-1, group_size)[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY].ravel()
    validation = Eyes(store, held_out) if len(held_out) else None
    settings = params.pretrain
    batches = HybridBatches(
        synthetic=Eyes(store, np.delete(rows, held_out)),
        real=None,
        batch_size=settings.batch_size,
        synthetic_share=1,
        group_size=group_size,
    )
    network, origin = untrained_network(params, ablation_key)
    return _Job(network, batches, validation, _recipe(params, settings, settings.epochs), origin)


def _hybrid_job(name: str, params: Params, ablation_key: str) -> _Job:
    """Set up a fold's training or the final one, on real and synthetic eyes."""
    store = Store(layout.SAMPLES, [layout.train_on(key) for key in params.train_on])
    if params.model.starts_from_model:
        Start.read(layout.BACKBONE).refuse_seen(store.roles)
    synthetic = Store(layout.SYNTHETIC)
    network, untrained_origin = untrained_network(params, ablation_key)
    pretrained = layout.network(layout.PRETRAIN, ablation_key) / WEIGHTS
    network.load_state_dict(load_file(pretrained))
    settings = params.train

    if name == layout.FINAL:
        # Nobody is left to validate on, so the folds' median best epoch and sigma scale stand in.
        folders = [layout.network(str(fold)) for fold in params.split.folds]
        last_epoch = statistics.median_high(read_json(path / CARD)["epochs"] for path in folders)
        scales = torch.stack([load_model(path)[0].sigma_scale for path in folders])
        network.sigma_scale = scales.quantile(0.5, dim=0)
        rows = store.training_rows(store.roles)
        validation = None
    else:
        roles = read_roles(name)
        last_epoch = settings.epochs
        rows = store.training_rows(roles.train)
        validation_rows = store.labelled(store.rows_of(roles.validation))
        validation = Eyes(store, subsample(validation_rows, _MAX_VALIDATION_ROWS))

    batches = HybridBatches(
        synthetic=Eyes(synthetic, np.arange(len(synthetic))),
        real=Eyes(store, rows),
        batch_size=settings.batch_size,
        synthetic_share=settings.synthetic_share,
        uses_synthetic=network.uses_synthetic,
        group_size=params.synthesize.gazes_per_person,
    )
    origin = [untrained_origin, digest(pretrained), network.sigma_scale.tolist()]
    return _Job(network, batches, validation, _recipe(params, settings, last_epoch), origin)


def _recipe(params: Params, optimise: Optimise, last_epoch: int) -> Recipe:
    return Recipe(optimise, params.loss, params.augment, params.compute, params.seed, last_epoch)


def _key(job: _Job, precision: str) -> str:
    """Hash a training's params, data and code. A checkpoint is named by this key."""
    sets = (job.batches.synthetic, job.batches.real, job.validation)
    data = [None if eyes is None else _hashes_of(eyes) for eyes in sets]
    return digest(asdict(job.recipe), precision, job.origin, data, code_digest(*TRAINING_CODE))


def _hashes_of(eyes: Eyes) -> list[str]:
    return [eyes.store.digest, hashlib.sha256(eyes.rows.tobytes()).hexdigest()]


def _fit_and_calibrate(job: _Job, checkpoint: Path, on_epoch: Callable[[Curve], None]) -> Curve:
    curve = fit(job.network, job.batches, job.validation, job.recipe, checkpoint, on_epoch)
    if job.validation is not None:
        calibrate_sigma(job.network, job.validation.store, job.validation.rows)
        best = best_epoch(curve)
        error_deg = curve[best - 1][VALIDATION_ERROR]
        kind = "synthetic validation" if job.validation.store.source.synthetic else "validation"
        say(f"  kept epoch {best} of {len(curve)}, with a {kind} error of {error_deg:.2f}°")
    return curve
