import json
import shutil
import statistics
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support import OWN_NETWORK, command

from gazeline import files
from gazeline.errors import GazelineError
from gazeline.geometry.mirroring import View
from gazeline.models.bundle import load_model
from gazeline.models.prediction import estimate, estimate_patches
from gazeline.models.resnet import ResNet18
from gazeline.models.tensors import save_tensors
from gazeline.pipeline import synthesize
from gazeline.storage import layout
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.store import Store
from gazeline.storage.settings import AblationModel
from gazeline.synthesis.renderer import render
from gazeline.synthesis.scene import Light, Look, Pose
from gazeline.training.jobs import train, untrained_network
from gazeline.training.loop import best_epoch, learning_rate


def saved(name):
    return {path.name: path.read_bytes() for path in layout.network(name).iterdir()}


def epochs_run(name, params, stop_after=None, ablation_key=""):
    epochs = []

    def report(_key, curve):
        epochs.append(len(curve))
        if len(curve) == stop_after:
            raise KeyboardInterrupt

    train(name, params, report, ablation_key, keep_checkpoint=bool(ablation_key))
    return epochs


@pytest.fixture
def pretrained(prepared):
    train("pretrain", prepared)
    return prepared


@pytest.mark.parametrize("precision", ["fp32", "auto"])
@pytest.mark.parametrize("stop_after", [1, 3])
def test_an_interrupted_training_resumes_to_the_same_bytes(pretrained, precision, stop_after):
    params = replace(pretrained, compute=replace(pretrained.compute, precision=precision))
    train("0", params)
    uninterrupted = saved("0")
    with pytest.raises(KeyboardInterrupt):
        epochs_run("0", params, stop_after)
    assert epochs_run("0", params) == [1, 2, 3][stop_after:]
    assert saved("0") == uninterrupted
    assert not any(layout.CHECKPOINTS.iterdir())


def test_an_own_network_resumes_exactly_and_its_finished_trainings_are_not_repeated(prepared):
    Path("resumed.py").write_text(OWN_NETWORK)
    key = "resumed-Net"
    params = replace(prepared, ablation={key: AblationModel("resumed:Net", "resumed.py")})
    weights = layout.network("0", key) / "model.safetensors"
    for name in ("pretrain", "0"):
        train(name, params, ablation_key=key, keep_checkpoint=True)
    uninterrupted = weights.read_bytes()
    shutil.rmtree(layout.CHECKPOINTS / key / "0")
    with pytest.raises(KeyboardInterrupt):
        epochs_run("0", params, 1, key)
    assert epochs_run("pretrain", params, ablation_key=key) == []
    assert epochs_run("0", params, ablation_key=key) == [2, 3]
    assert weights.read_bytes() == uninterrupted

    Path("resumed.py").write_text(OWN_NETWORK + "# edited")
    assert epochs_run("0", params, ablation_key=key) == [1, 2, 3]


def test_a_changed_param_starts_afresh(pretrained):
    with pytest.raises(KeyboardInterrupt):
        epochs_run("0", pretrained, stop_after=2)
    changed = replace(pretrained, loss=replace(pretrained.loss, radius_weight=3))
    assert epochs_run("0", changed) == [1, 2, 3]


def test_changed_code_of_the_store_starts_afresh(pretrained, tmp_path, monkeypatch):
    package = shutil.copytree(files.PACKAGE, tmp_path / "package")
    monkeypatch.setattr(files, "PACKAGE", package)
    with pytest.raises(KeyboardInterrupt):
        epochs_run("0", pretrained, stop_after=2)
    with (package / "storage/samples/store.py").open("a") as source:
        source.write("# edited")
    assert epochs_run("0", pretrained) == [1, 2, 3]


def test_the_backbones_file_is_part_of_what_a_network_is_made_from(tiny):
    params = replace(tiny, model=replace(tiny.model, width=64, initial_weights="imagenet"))
    weights, origins = ResNet18(64, 3).state_dict(), []
    for gain in (1, 1, 2):
        save_tensors(weights | {"conv1.weight": gain * weights["conv1.weight"]}, layout.BACKBONE)
        origins.append(untrained_network(params, "")[1])
    assert origins[0] == origins[1] != origins[2]


def test_the_network_learns_gaze_from_rendered_eyes_and_doubts_shut_ones(tiny, rng):
    params = replace(
        tiny,
        synthesize=replace(tiny.synthesize, count=1000),
        model=replace(tiny.model, width=8, decoder_width=16),
        pretrain=replace(tiny.pretrain, epochs=6, batch_size=32),
    )
    synthesize.run(params)
    train("pretrain", params)
    network, card = load_model(layout.network("pretrain"))
    assert card["curve"][-1]["validation_error_deg"] < 12  # always the mean scores 18°

    def quality(openness):
        pose = Pose(np.zeros(2), np.zeros(2), openness, np.zeros(2))
        eyes = [render(Look.random(rng), pose, Light.random(rng), rng).patch for _ in range(60)]
        view = View(np.zeros(60, bool), np.zeros(60))
        return estimate_patches(network, np.array(eyes), view).quality.mean()

    assert quality(openness=0) < 0.95 * quality(openness=1)


def test_sigma_covers_validation_people_and_the_final_model_follows_the_folds(pretrained):
    for name in ("0", "1", "final"):
        train(name, pretrained)
    (first, first_card), (second, second_card), (final, final_card) = (
        load_model(layout.network(name)) for name in ("0", "1", "final")
    )
    store = Store(layout.SAMPLES)
    rows = store.rows_of(read_roles("0").validation)
    estimates = estimate(first, store, rows)
    covered = np.abs(estimates.gaze_deg - store.gaze_deg[rows]) < 1.645 * estimates.sigma_deg
    assert covered.mean(0) == pytest.approx(0.9, abs=0.05)
    assert final_card["epochs"] == statistics.median_high(
        [first_card["epochs"], second_card["epochs"]]
    )
    assert final.sigma_scale == pytest.approx((first.sigma_scale + second.sigma_scale) / 2)


def test_a_loss_that_is_not_finite_stops_the_run(prepared):
    with pytest.raises(GazelineError, match="loss is not finite"):
        train("pretrain", replace(prepared, loss=replace(prepared.loss, gaze_weight=1e39)))


def test_the_best_epoch_is_by_validation_or_else_the_last():
    errors_deg = enumerate([5, 3, 4], 1)
    assert best_epoch([{"epoch": n, "validation_error_deg": e} for n, e in errors_deg]) == 2
    assert best_epoch([{"epoch": 1}, {"epoch": 2}]) == 2


def test_the_papers_schedule(params):
    settings = replace(params.train, schedule="steps", learning_rate=1e-4)
    rates = [learning_rate(settings, share) for share in (0.19, 0.21, 0.59, 0.61)]
    assert rates == pytest.approx([1e-4, 1e-5, 1e-5, 1e-6])


def test_the_bare_entry_point_trains_the_same_weights_without_other_packages(pretrained):
    train("0", pretrained)
    wanted = saved("0")
    (layout.network("0") / "model.safetensors").unlink()
    model = AblationModel("hgn", "src/gazeline/models")
    Path("params.json").write_text(json.dumps(asdict(replace(pretrained, ablation={"hgn": model}))))
    absent = ["PIL", "dvc", "mlflow", "pandas", "polars", "prefect", "pydantic", "rich", "ruamel"]
    absent += ["av", "h5py", "huggingface_hub", "scipy"]
    script = f"""
import runpy, sys, torch._dynamo  # which probes for optional packages in its own way
class Absent:
    def find_spec(name, *_):
        if name in {absent}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
runpy.run_module("gazeline.training", run_name="__main__")"""
    command(".", "python", "-c", script, "params.json", "pretrain", "0")
    assert saved("0") == wanted


def test_a_full_disk_keeps_the_last_checkpoint(pretrained):
    def fill(key, _curve):
        (layout.CHECKPOINTS / "0" / f".{key}.safetensors.partial").symlink_to("/dev/full")

    with pytest.raises(OSError, match="No space left"):
        train("0", pretrained, fill)
    assert epochs_run("0", pretrained) == [2, 3]


GRADIENTS = """
import os, numpy as np, torch
from dataclasses import replace
from gazeline.storage import layout
from gazeline.storage.params import load_params
from gazeline.storage.samples.store import Store
from gazeline.training import data, distributed, jobs, loop

# One unit that rounds to the other side of a kink would change every gradient before it.
torch.nn.functional.relu = torch.Tensor.relu = lambda x, inplace=False: x * x.sigmoid()
params = load_params()
devices = int(os.getenv("WORLD_SIZE", 1))
compute = replace(params.compute, precision="fp32", threads=1, devices=devices)
synthetic, real = (data.Eyes(Store(x), np.arange(9)) for x in (layout.SYNTHETIC, layout.SAMPLES))
one_batch = data.HybridBatches(synthetic, real, 15, 0.4)
recipe = loop.Recipe(params.train, params.loss, params.augment, compute, 0, 1)
with distributed.process_group(compute):
    state = loop.start(jobs.untrained_network(params, "")[0], one_batch, recipe)
    loop.train_epoch(state, one_batch, recipe, 0)
    found = [weight.grad for weight in state.optimiser.param_groups[0]["params"]]
    found.append(state.network.backbone.layer4[1].bn2.running_var)
    torch.save(found, f"{os.getenv('RANK', 'alone')}.pt")
"""


def test_two_gloo_ranks_find_one_ranks_gradients(prepared, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    Path("step.py").write_text(GRADIENTS)
    command(".", "python", "step.py")
    local = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    command(".", "torchrun", "--nproc-per-node=2", *local, "step.py")
    alone, first, second = (torch.load(f"{name}.pt") for name in ("alone", 0, 1))
    assert sum(bool(part.any()) for part in alone) > 80
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    for found, wanted in zip(first, alone, strict=True):
        torch.testing.assert_close(found, wanted, rtol=0, atol=1e-5 + 1e-3 * wanted.abs().max())
