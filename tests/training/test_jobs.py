import json
import shutil
import statistics
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from support import OWN_NETWORK, SHIPPED_KIND, command

from gazeline import files
from gazeline.models.bundle import load_model
from gazeline.models.prediction import estimate
from gazeline.models.resnet import ResNet18
from gazeline.models.tensors import save_tensors
from gazeline.pipeline import synthesize
from gazeline.storage.config import layout
from gazeline.storage.config.settings import AblationModel
from gazeline.storage.params import set_params
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.store import Store
from gazeline.training.jobs import train, untrained_network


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


@pytest.mark.parametrize(("precision", "stop_after"), [("auto", 1), ("auto", 3), ("fp32", 1)])
def test_an_interrupted_training_resumes_to_the_same_bytes(trained, precision, stop_after):
    params = replace(trained, compute=replace(trained.compute, precision=precision))
    if params != trained:
        train("0", params)
    uninterrupted = saved("0")
    shutil.rmtree(layout.network("0"))
    with pytest.raises(KeyboardInterrupt):
        epochs_run("0", params, stop_after)
    assert epochs_run("0", params) == [1, 2, 3][stop_after:]
    assert saved("0") == uninterrupted
    assert not any(layout.CHECKPOINTS.iterdir())


def test_the_shipped_models_kind_of_training_resumes_to_the_same_bytes_too(tiny):
    params = set_params(layout.PARAMS, SHIPPED_KIND)
    synthesize.run(params)
    train("pretrain", params)
    uninterrupted = saved("pretrain")
    with pytest.raises(KeyboardInterrupt):
        epochs_run("pretrain", params, stop_after=1)
    assert epochs_run("pretrain", params) == [2]
    assert saved("pretrain") == uninterrupted
    last_epoch = json.loads(uninterrupted["card.json"])["curve"][-1]
    assert min(last_epoch[f"{term}_loss"] for term in ("landmark", "group", "head_pose")) > 0


def test_an_own_network_resumes_exactly_and_its_finished_trainings_are_not_repeated(trained):
    Path("resumed.py").write_text(OWN_NETWORK)
    key = "resumed-Net"
    params = replace(trained, ablation={key: AblationModel("resumed:Net", "resumed.py")})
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


def test_a_changed_param_starts_afresh(trained):
    with pytest.raises(KeyboardInterrupt):
        epochs_run("0", trained, stop_after=1)
    changed = replace(trained, loss=replace(trained.loss, radius_weight=3))
    assert epochs_run("0", changed) == [1, 2, 3]


def test_changed_code_of_the_store_starts_afresh(trained, tmp_path, monkeypatch):
    package = shutil.copytree(files.PACKAGE, tmp_path / "package")
    monkeypatch.setattr(files, "PACKAGE", package)
    with pytest.raises(KeyboardInterrupt):
        epochs_run("0", trained, stop_after=1)
    with (package / "storage/samples/store.py").open("a") as source:
        source.write("# edited")
    assert epochs_run("0", trained) == [1, 2, 3]


def test_the_backbones_file_is_part_of_what_a_network_is_made_from(tiny):
    params = replace(tiny, model=replace(tiny.model, width=64, initial_weights="imagenet"))
    weights, origins = ResNet18(64, 3).state_dict(), []
    for gain in (1, 1, 2):
        save_tensors(weights | {"conv1.weight": gain * weights["conv1.weight"]}, layout.BACKBONE)
        origins.append(untrained_network(params, "")[1])
    assert origins[0] == origins[1] != origins[2]


def test_sigma_covers_validation_people_and_the_final_model_follows_the_folds(trained):
    for name in ("1", "final"):
        train(name, trained)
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


def test_the_bare_entry_point_trains_the_same_weights_without_other_packages(trained):
    wanted = saved("0")
    (layout.network("0") / "model.safetensors").unlink()
    model = AblationModel("hgn", "src/gazeline/models")
    Path("params.json").write_text(json.dumps(asdict(replace(trained, ablation={"hgn": model}))))
    absent = ["PIL", "dvc", "mlflow", "pandas", "polars", "prefect", "pydantic", "rich", "ruamel"]
    absent += ["av", "h5py", "huggingface_hub", "scipy"]
    absent += ["torch._dynamo"]  # which is there, but takes a second to import
    absent += [f"gazeline.geometry.{name}" for name in ("camera", "normalisation", "screen")]
    script = f"""
import runpy, sys
class Absent:
    def find_spec(name, *_):
        if name in {absent}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
runpy.run_module("gazeline.training", run_name="__main__")"""
    command(".", "python", "-c", script, "params.json", "pretrain", "0")
    assert saved("0") == wanted


def test_a_full_disk_keeps_the_last_checkpoint(trained):
    def fill(key, _curve):
        (layout.CHECKPOINTS / "0" / f".{key}.safetensors.partial").symlink_to("/dev/full")

    with pytest.raises(OSError, match="No space left"):
        train("0", trained, fill)
    assert epochs_run("0", trained) == [2, 3]
