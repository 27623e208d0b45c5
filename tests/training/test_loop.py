from dataclasses import replace

import numpy as np
import pytest

from gazeline.errors import GazelineError
from gazeline.geometry.mirroring import View
from gazeline.models.bundle import load_model
from gazeline.models.prediction import estimate_patches
from gazeline.pipeline import synthesize
from gazeline.storage.config import layout
from gazeline.synthesis.renderer import render
from gazeline.synthesis.scene import Light, Look, Pose
from gazeline.training.jobs import train
from gazeline.training.loop import best_epoch, learning_rate


def test_the_best_epoch_is_by_validation_or_else_the_last():
    errors_deg = enumerate([5, 3, 4], 1)
    assert best_epoch([{"epoch": n, "validation_error_deg": e} for n, e in errors_deg]) == 2
    assert best_epoch([{"epoch": 1}, {"epoch": 2}]) == 2


def test_the_papers_schedule(params):
    settings = replace(params.train, schedule="steps", learning_rate=1e-4)
    rates = [learning_rate(settings, share) for share in (0.19, 0.21, 0.59, 0.61)]
    assert rates == pytest.approx([1e-4, 1e-5, 1e-5, 1e-6])


def test_the_linear_schedule_rises_holds_and_falls_to_nothing(params):
    settings = replace(params.train, schedule="linear", learning_rate=1)
    rates = [learning_rate(settings, share) for share in (0.0075, 0.1, 0.3, 0.65, 1)]
    assert rates == pytest.approx([0.5, 1, 1, 0.5, 0])


def test_a_loss_that_is_not_finite_stops_the_run(trained):
    with pytest.raises(GazelineError, match="loss is not finite"):
        train("pretrain", replace(trained, loss=replace(trained.loss, gaze_weight=1e39)))


def test_the_network_learns_gaze_from_rendered_eyes_and_is_less_sure_of_shut_ones(tiny, rng):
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
