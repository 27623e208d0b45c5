from dataclasses import replace

import pytest

from gazeline.training.loop import learning_rate
from gazeline.workspace.defaults import first_params


def test_the_paper_preset_cuts_the_face_networks_rate_after_epochs_10_and_20(params, tmp_path):
    changes = first_params(tmp_path, "demo", None, "paper", "face_resnet")
    names = ("epochs", "schedule", "learning_rate")
    settings = replace(params.train, **{name: changes[f"train.{name}"] for name in names})
    rates = [learning_rate(settings, epoch / 25) for epoch in (9.9, 10.1, 19.9, 20.1)]
    assert rates == pytest.approx([1e-4, 1e-5, 1e-5, 1e-6])
