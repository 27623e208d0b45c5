"""Packing the pretrained network with `ship`, and starting other trainings from a model."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose
from support import SHIPPED_KIND

from gazeline.errors import GazelineError
from gazeline.files import read_json, write_json
from gazeline.inference.runtime import OnnxModel
from gazeline.models.bundle import load_model
from gazeline.models.estimates import SIGMAS_FOR_COVERAGE, estimate_store
from gazeline.models.prediction import estimate
from gazeline.models.start import PEOPLE, person_hash
from gazeline.pipeline import ablate, ablate_on, backbone, normalize, ship, split, synthesize
from gazeline.storage.card import CARD, SHIPPED, SHIPPED_MODEL, WEIGHTS, weights_hash
from gazeline.storage.config import layout
from gazeline.storage.params import set_params
from gazeline.storage.samples.store import Store
from gazeline.training.jobs import train, untrained_network
from gazeline.workspace.ablate import ablation_with

PACKED = layout.SHIP / "mine"


@pytest.fixture
def people(tiny):
    """The demo's people, in a workspace where `ship` has tuned a tiny network on two of them."""
    params = set_params(layout.PARAMS, SHIPPED_KIND)
    for stage in (normalize, split, synthesize):
        stage.run(params)
    train("pretrain", params)
    names = Store(layout.SAMPLES).labelled_people
    ship.run(set_params(layout.PARAMS, {"ship": {"mine": {"tuning_people": names[:2]}}}), "mine")
    set_params(layout.PARAMS, {"ship": {}})
    return names


def start_from(name, **changes):
    params = set_params(layout.PARAMS, {"model.initial_weights": str(name)} | changes)
    backbone.run(params)
    return params


def test_real_eyes_change_nothing_in_a_packed_model_but_its_sigma(people):
    pretrained = load_model(layout.network("pretrain"))[0].state_dict()
    network, card = load_model(PACKED)
    for name, tensor in network.state_dict().items():
        if name not in ("kappa", "sigma_scale"):
            assert_allclose(tensor, pretrained[name], rtol=1e-3, atol=1e-6)
    assert network.kappa_deg.tolist() == [0, 5]
    assert card[PEOPLE] == []

    store = Store(layout.SAMPLES)
    rows = store.rows_of(people[:2])
    found = estimate_store(OnnxModel(PACKED / "gaze.onnx").estimate, store, rows)
    assert_allclose(found.gaze_deg, estimate(network, store, rows).gaze_deg, atol=0.01)
    errors_deg = np.abs(found.gaze_deg - store.gaze_deg[rows])
    covered = errors_deg < SIGMAS_FOR_COVERAGE * found.sigma_deg
    assert covered.mean(0) == pytest.approx(0.9, abs=0.05)


def test_a_start_is_carried_on_and_refused_once_it_has_seen_one_of_the_people(people):
    params = start_from(PACKED)
    assert params.model.initial_path == str(PACKED)
    for name in ("pretrain", "0"):
        train(name, params)
    start = read_json(layout.network("0") / CARD)["start"]
    assert start["weights_sha256"] == weights_hash(PACKED)
    assert [source["name"] for source in start["sources"]] == ["renderer"]

    card = read_json(PACKED / CARD)
    write_json(PACKED / CARD, card | {PEOPLE: [person_hash(people[3].upper())]})
    with pytest.raises(GazelineError, match=f"was trained on {people[3]}"):
        train("0", start_from(PACKED))

    del card[PEOPLE]
    write_json(PACKED / CARD, card)
    with pytest.raises(GazelineError, match="does not say whom it was trained on"):
        start_from(PACKED)


def test_the_ablation_leaves_the_start_out_and_scores_nobody_whom_it_has_seen(people, monkeypatch):
    start_from(PACKED)
    params = set_params(layout.PARAMS, {"ablation": ablation_with(Path(), ["hgn_uncertainty"], 1)})
    ablate.run(params, "hgn_uncertainty")
    for name in ("pretrain", "0", "1"):
        train(name, params)
    assert "start" not in read_json(layout.network("0", "hgn_uncertainty") / CARD)

    # The demo's own people stand in for another dataset, since they have head pose.
    monkeypatch.setattr(layout, "test_on", lambda key: layout.SAMPLES)
    ablate_on.run(params, "other")
    table, store = pl.read_parquet(layout.ablation_cross_table("other")), Store(layout.SAMPLES)
    for key, model in params.compared_models.items():
        network = load_model(layout.network("1", key))[0]
        assert network.uses_head_pose
        found_deg = table.filter(model=model.key, fold=1).select("pitch_deg", "yaw_deg")
        assert_allclose(found_deg, estimate(network, store, np.arange(len(store))).gaze_deg, 1e-5)

    write_json(PACKED / CARD, read_json(PACKED / CARD) | {PEOPLE: [person_hash(people[0])]})
    with pytest.raises(GazelineError, match=f"was trained on {people[0]}"):
        ablate_on.run(start_from(PACKED), "other")


@pytest.mark.parametrize("head_pose", [True, False])
def test_a_network_that_starts_from_the_shipped_one_answers_as_it_does(tiny, head_pose):
    network, _ = untrained_network(start_from("shipped", **{"model.head_pose": head_pose}), "")
    shipped, _ = load_model(SHIPPED)
    images, head_deg = torch.rand(3, 1, 64, 96), torch.full((3, 2), 20.0)
    wanted = shipped(images, head_deg if head_pose else torch.nan * head_deg)
    assert torch.equal(network.eval()(images, head_deg).optical_axis_deg, wanted.optical_axis_deg)
    assert network.kappa_deg.tolist() == [0, 5]
    assert network.sigma_scale.tolist() == [1, 1]


def test_a_start_is_pretrained_briefly_and_gently(people):
    params = start_from(PACKED, **{"pretrain.epochs": 15})
    start = untrained_network(params, "")[0].backbone.conv1.weight
    moved = train("pretrain", params).backbone.conv1.weight - start
    assert len(read_json(layout.network("pretrain") / CARD)["curve"]) == 2
    assert 0 < moved.abs().max() < params.pretrain.learning_rate / 4


def test_a_network_that_learns_no_kappa_does_not_inherit_one(tiny):
    params = start_from("shipped", **{"loss.learns_kappa": False, "model.name": "baseline"})
    assert untrained_network(params, "")[0].kappa_deg.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("start", "message"),
    [("models:/gazeline@champion", "must name a version"), ("nowhere", "nowhere has no card")],
)
def test_a_start_that_could_move_or_is_missing_is_refused(tiny, start, message):
    with pytest.raises(GazelineError, match=message):
        start_from(start)


def test_the_shipped_files_are_one_small_model_that_has_seen_nobody(wheel):
    folder = wheel / "gazeline" / SHIPPED.name
    assert {path.name for path in folder.iterdir()} == {CARD, WEIGHTS, SHIPPED_MODEL.name}
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 8_000_000
    model = OnnxModel(folder / SHIPPED_MODEL.name)
    assert model.digest == weights_hash(folder)
    assert model.card[PEOPLE] == []
    assert model.card["training_data"]["synthetic"]
    assert not model.is_synthetic
