"""Nights of retraining against a real registry, with predictions in place of trainings."""

import shutil

import pytest
from support import ROOT, predictions_that_err

from gazeline.evaluation.gate import recorded_predictions
from gazeline.tracking import registry
from gazeline.tracking.decision import standing_text
from gazeline.tracking.history import RUN_KEY, MlflowStore
from gazeline.upkeep.promotion import decide

# isort: split
import mlflow  # after gazeline has turned its usage reports off


class Nights:
    def __init__(self, folder):
        self.folder, self.history, self.models = folder, MlflowStore(folder), {}
        self.history.client.create_registered_model(self.history.name)

    def train(self, *errors_deg):
        """Register a new model with these errors, and put it before the gate."""
        client, predictions = self.history.client, predictions_that_err(*errors_deg)
        run = self.history.create("night", RUN_KEY, "key").info
        recorded_predictions(predictions).write_parquet(self.folder / registry.PREDICTIONS)
        client.log_artifact(run.run_id, self.folder / registry.PREDICTIONS, registry.RECORD)
        version = client.create_model_version(self.history.name, run.artifact_uri, run.run_id)
        self.models[int(version.version)] = predictions
        return self.publish(int(version.version), is_new=True)

    def publish(self, number, is_new=False):
        """Return what `gazeline run` would say."""
        decision, _ = decide(self.history, number, self.models[number], 0.1, is_new=is_new)
        return standing_text(decision | registry.standing(self.history, number))

    @property
    def champion(self):
        return registry.champion_number(self.history)


@pytest.fixture(scope="module")
def empty_history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    shutil.copyfile(ROOT / "params.yaml", folder / "params.yaml")
    MlflowStore(folder)
    return folder


@pytest.fixture
def nights(empty_history, tmp_path):
    return Nights(shutil.copytree(empty_history, tmp_path / "ws"))


def test_small_losses_do_not_add_up(nights):
    said = [nights.train(2 + 0.04 * night) for night in range(6)]
    assert nights.champion == 3
    assert "former champion, version 1" in said[3]


def test_a_choice_by_hand_sets_a_new_measure(nights):
    nights.train(2)
    nights.train(3)
    registry.promote(2, nights.folder)
    nights.train(3.05)
    assert nights.champion == 3


def test_an_experiment_is_never_promoted(nights, monkeypatch):
    nights.train(2)
    with monkeypatch.context() as patch:
        patch.setenv("DVC_EXP_NAME", "trial")
        assert "it comes from a DVC experiment" in nights.train(1)
    assert "The champion is version 1" in nights.publish(2)
    assert registry.list_models(nights.folder)[1]["experiment"] == "trial"


def test_an_earlier_state_is_judged_against_todays_champion(nights):
    nights.train(3)
    nights.train(2)
    said = nights.publish(1)
    assert said.startswith("Version 1 was not promoted")
    assert said.endswith("The champion is version 2.")
    nights.history.client.delete_model_version("gazeline", "2")
    assert nights.publish(1).startswith("Version 1 was promoted")
    assert nights.champion == 1


def test_publishing_again_does_not_undo_a_choice_by_hand(nights):
    nights.train(3)
    nights.train(2)
    registry.promote(1, nights.folder)
    assert nights.publish(2).endswith("no longer the champion. The champion is version 1.")
    nights.train(2.5)
    assert nights.champion == 3


def test_the_callers_tracking_uri_is_left_alone(nights):
    before = mlflow.get_tracking_uri(), mlflow.get_registry_uri()
    nights.train(2)
    registry.promote(1, nights.folder)
    assert [model["champion"] for model in registry.list_models(nights.folder)] == [True]
    assert (mlflow.get_tracking_uri(), mlflow.get_registry_uri()) == before
