"""The trainings of a workspace: pretraining, one for each fold, and the final one."""

import hashlib
import shutil
import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from gazeline.files import code_digest, digest, read_json
from gazeline.geometry.patch import PATCHES
from gazeline.models import compute
from gazeline.models.bundle import WEIGHTS, load_model, save_model
from gazeline.models.card import CARD
from gazeline.models.estimates import COVERAGE, SIGMAS_FOR_COVERAGE
from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.models.network import GazeNetwork
from gazeline.models.own import own_network
from gazeline.models.prediction import estimate
from gazeline.progress import say
from gazeline.storage import layout
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.store import Store, subsample
from gazeline.storage.settings import MODEL_NAMES, Params
from gazeline.training.checkpoint import Curve
from gazeline.training.data import Eyes, HybridBatches
from gazeline.training.distributed import is_leader, wait_for_all
from gazeline.training.loop import VALIDATION_ERROR, Recipe, best_epoch, fit

# Called after each epoch with the training's key, which names its inputs, and the curve so far.
Reporter = Callable[[str, Curve], None]

_HELD_OUT_EVERY = 20  # of the synthetic eyes, to validate pretraining
_MAX_VALIDATION = 50_000


@dataclass(frozen=True)
class _Job:
    network: GazeNetwork
    batches: HybridBatches
    validation: Eyes | None
    recipe: Recipe
    origin: object  # what the first weights came from


def train(
    name: str,
    params: Params,
    report: Reporter = lambda key, curve: None,
    ablation_key: str = "",
    *,
    keep_checkpoint: bool = False,
) -> GazeNetwork:
    """Run the training `name` ("pretrain", a fold's number or "final") and save its network.

    With `ablation_key`, a key of `params.ablation`, that model is trained and not `model.name`.
    """
    is_pretraining = name == layout.PRETRAIN
    job = (
        _pretraining(params, ablation_key)
        if is_pretraining
        else _hybrid(name, params, ablation_key)
    )
    precision = compute.precision(params.compute)
    key = _key(job, precision, code_of(name, ablation_key))
    checkpoint = layout.CHECKPOINTS / ablation_key / name / f"{key}.safetensors"
    for stale in set(checkpoint.parent.glob("*") if is_leader() else []) - {checkpoint}:
        stale.unlink(missing_ok=True)

    if is_pretraining and not job.network.uses_synthetic:
        facts: dict[str, object] = {"epochs": 0, "curve": []}
    else:
        facts = _fit(job, checkpoint, partial(report, key))
    facts = {"key": key, "precision": precision, **facts}
    if is_leader():
        save_model(job.network, layout.network(name, ablation_key), facts)
        if checkpoint.exists() and not keep_checkpoint:
            shutil.rmtree(checkpoint.parent)
    wait_for_all()
    return job.network


def _fit(job: _Job, checkpoint: Path, on_epoch: Callable[[Curve], None]) -> dict[str, object]:
    curve = fit(job.network, job.batches, job.validation, job.recipe, checkpoint, on_epoch)
    best = best_epoch(curve)
    if job.validation is not None:
        job.network.sigma_scale *= _sigma_correction(job.network, job.validation)
        error_deg = curve[best - 1][VALIDATION_ERROR]
        kind = "synthetic validation" if job.validation.store.source.synthetic else "validation"
        say(f"  kept epoch {best} of {len(curve)}, with a {kind} error of {error_deg:.2f}°")
    return {"epochs": best, "curve": curve}


def _pretraining(params: Params, ablation_key: str) -> _Job:
    store = Store(layout.SYNTHETIC)
    rows = np.arange(len(store))
    held_out = rows[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    settings = params.pretrain
    network, origin = untrained_network(params, ablation_key)
    return _Job(
        network=network,
        batches=HybridBatches(Eyes(store, np.delete(rows, held_out)), None, settings.batch_size, 1),
        validation=Eyes(store, held_out) if len(held_out) else None,
        recipe=Recipe(
            settings, params.loss, params.augment, params.compute, params.seed, settings.epochs
        ),
        origin=origin,
    )


def _hybrid(name: str, params: Params, ablation_key: str) -> _Job:
    store = Store(layout.SAMPLES, [layout.train_on(key) for key in params.train_on])
    synthetic = Store(layout.SYNTHETIC)
    network, made_from = untrained_network(params, ablation_key)
    pretrained = layout.network(layout.PRETRAIN, ablation_key) / WEIGHTS
    network.load_state_dict(load_file(pretrained))
    settings = params.train
    if name == layout.FINAL:
        # Nobody is left to validate on, so the folds' findings stand in.
        folders = [layout.network(str(fold)) for fold in params.split.folds]
        last_epoch = statistics.median_high(read_json(path / CARD)["epochs"] for path in folders)
        scales = torch.stack([load_model(path)[0].sigma_scale for path in folders])
        network.sigma_scale = scales.quantile(0.5, dim=0)
        rows, validation = store.training_rows(store.roles), None
    else:
        roles = read_roles(name)
        last_epoch = settings.epochs
        rows = store.training_rows(roles.train)
        validation = Eyes(
            store, subsample(store.labelled(store.rows_of(roles.validation)), _MAX_VALIDATION)
        )
    batches = HybridBatches(
        synthetic=Eyes(synthetic, np.arange(len(synthetic))),
        real=Eyes(store, rows),
        batch_size=settings.batch_size,
        synthetic_share=settings.synthetic_share,
        uses_synthetic=network.uses_synthetic,
    )
    recipe = Recipe(settings, params.loss, params.augment, params.compute, params.seed, last_epoch)
    origin = [made_from, digest(pretrained), network.sigma_scale.tolist()]
    return _Job(network, batches, validation, recipe, origin)


def code_of(name: str, ablation_key: str = "") -> list[str]:
    """The source that dvc.yaml lists for a training's stage. A bare node has no dvc.yaml.

    With less, DVC would start a training again that then resumes its old weights. With more, the
    key in a network's card would change without DVC's knowing.
    """
    code = ["geometry", "models", "training"]
    if ablation_key:
        return [*code, "storage", "inference/store.py", "pipeline/ablate.py"]
    if name in (layout.PRETRAIN, layout.FINAL):
        return [*code, "storage/samples/store.py"]
    return [*code, "storage/samples/store.py", "storage/samples/people.py"]


def _key(job: _Job, precision: str, code: list[str]) -> str:
    """A hash of params, data and code: a checkpoint is resumed only if all three are the same."""
    sets = (job.batches.synthetic, job.batches.real, job.validation)
    data = [
        eyes and [eyes.store.digest, hashlib.sha256(eyes.rows.tobytes()).hexdigest()]
        for eyes in sets
    ]
    return digest(asdict(job.recipe), precision, job.origin, data, code_digest(*code))


def _sigma_correction(network: GazeNetwork, validation: Eyes) -> torch.Tensor:
    """The factor on each axis that gives a normal 90% interval 90% of the validation errors."""
    estimates = estimate(network, validation.store, validation.rows)
    misses_deg = np.abs(estimates.gaze_deg - validation.store.gaze_deg[validation.rows])
    reach = np.quantile(misses_deg / estimates.sigma_deg, COVERAGE, axis=0)
    return network.sigma_scale.new_tensor(reach / SIGMAS_FOR_COVERAGE)


def untrained_network(params: Params, ablation_key: str) -> tuple[GazeNetwork, str]:
    """The network of `model.name`, or of an ablation model, and a hash of what it was made from."""
    torch.manual_seed(params.seed)
    model = params.model
    name = params.ablation[ablation_key].name if ablation_key else model.name
    if name not in MODEL_NAMES:
        own = own_network(
            params.ablation[ablation_key], PATCHES[params.normalize.patch], model.views
        )
        return own, digest(own.architecture, *_files(Path(params.ablation[ablation_key].code)))
    network = HybridGazeNet(name, model.width, model.decoder_width, model.views)
    if model.initial_weights == "random":
        return network, digest(network.architecture, model.initial_weights)
    weights = load_file(layout.BACKBONE)
    if network.patch.channels == 1:
        weights["conv1.weight"] = weights["conv1.weight"].sum(1, keepdim=True)
    network.backbone.load_state_dict(weights)
    return network, digest(network.architecture, layout.BACKBONE)


def _files(code: Path) -> list[Path]:
    paths = (code, *sorted(code.rglob("*")))
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
