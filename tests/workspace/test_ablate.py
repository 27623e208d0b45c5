from pathlib import Path

import pytest

from gazeline.errors import GazelineError
from gazeline.storage.config import layout
from gazeline.storage.params import set_params
from gazeline.workspace.ablate import ablation_with

pytestmark = pytest.mark.usefixtures("tiny")


def add(*models, seeds=None, keep_start=False):
    ablation = ablation_with(Path(), models, seeds, keep_start=keep_start)
    return set_params(layout.PARAMS, {"ablation": ablation})


def starts_of(params):
    models = params.compared_models.values()
    return {model.key: params.for_model(model).model.initial_weights for model in models}


def test_a_bare_command_adds_the_papers_other_models_as_the_first_release_did():
    assert len(add().ablation) == 6
    assert "  mtl: {name: mtl, code: src/gazeline/models}\n" in layout.PARAMS.read_text()


def test_seeds_apply_to_every_model_and_last_until_they_are_changed():
    with_two = ["hgn_uncertainty-repeat-1", "baseline", "baseline-repeat-1"]
    assert list(add("baseline", seeds=2).ablation) == with_two
    assert set(add("mtl").ablation) == {*with_two, "mtl", "mtl-repeat-1"}
    assert set(add(seeds=1).ablation) == {"baseline", "mtl"}


def test_a_model_has_its_own_settings_in_whatever_order_they_are_given():
    add("hgn_uncertainty,train.epochs=9,loss.heatmap_weight=5e-1", seeds=2)
    params = add("hgn_uncertainty,loss.heatmap_weight=0.5,train.epochs=9")
    assert len(params.ablation) == 3
    key = "hgn_uncertainty-loss-heatmap_weight-0-5-train-epochs-9-repeat-1"
    own = params.for_model(params.ablation[key])
    assert (own.loss.heatmap_weight, own.train.epochs, own.seed) == (0.5, 9, params.seed + 1)
    assert own.pretrain == params.pretrain


def test_beside_a_gaze_model_as_the_start_every_design_is_trained_from_random_weights():
    set_params(layout.PARAMS, {"model.initial_weights": "shipped"})
    assert starts_of(add("baseline")) == {
        "baseline": "random",
        "hgn_uncertainty": "random",
        "hgn_uncertainty-keeps_start": "shipped",
    }


def test_imagenet_is_a_start_for_every_design():
    set_params(layout.PARAMS, {"model.initial_weights": "imagenet", "model.width": 64})
    assert starts_of(add("baseline")) == {"baseline": "imagenet", "hgn_uncertainty": "imagenet"}


def test_a_start_is_kept_on_request_by_the_models_that_can_use_it():
    with pytest.raises(GazelineError, match="no start to keep"):
        add("hgn", keep_start=True)
    set_params(layout.PARAMS, {"model.initial_weights": "shipped"})
    for model, message in (("hgn,model.width=8", "model.width"), ("mine:Net", "cannot be kept")):
        with pytest.raises(GazelineError, match=message):
            add(model, keep_start=True)
    assert list(starts_of(add("hgn", keep_start=True)).values()) == ["shipped", "shipped"]

    set_params(layout.PARAMS, {"model.initial_weights": "random"})
    assert list(add("hgn").ablation) == ["hgn"]


@pytest.mark.parametrize(
    ("model", "seeds", "message"),
    [
        ("hng", None, "No model 'hng'"),
        ("hgn", 0, "seeds must be from 1 to 100"),
        ("hgn,mtl", None, "is not KEY=VALUE"),
        ("hgn,loss.heatmap_weigth=1", None, "Did you mean loss.heatmap_weight"),
        ("hgn,loss.heatmap_weight=-1", None, "loss.heatmap_weight is -1"),
        ("hgn,loss.heatmap_weight=$(ls)", None, "valid number"),
        ("hgn,split.train_people=5", None, "settings must be under model, loss"),
        ("hgn,model.initial_weights=imagenet", None, "cannot change model.initial_weights"),
    ],
)
def test_a_bad_model_is_named_and_nothing_is_written(model, seeds, message):
    before = layout.PARAMS.read_text()
    with pytest.raises(GazelineError, match=message):
        add(model, seeds=seeds)
    assert layout.PARAMS.read_text() == before
