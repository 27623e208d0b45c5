from dataclasses import replace

import literal
import numpy as np
import polars as pl
import torch
from numpy.testing import assert_allclose
from support import ROOT

from gazeline.refinement.person_transform import apply_affine, undistort
from gazeline.refinement.transform_network import PersonTransform
from gazeline.refinement.transform_training import (
    SHIPPED_SETTINGS,
    TRUTH_SETTINGS,
    distort,
    random_affine,
    train_on_simulation,
    train_on_truth,
)
from gazeline.storage.params import load_params

SCREEN_PX = np.array([1600.0, 900.0])


def test_the_distortion_is_algorithm_2s(rng):
    points_px, twin = rng.uniform(0, SCREEN_PX, (40, 2)), np.random.default_rng(1)
    draws, deviation = twin.uniform(-1, 1, 6), SHIPPED_SETTINGS.noise * twin.uniform() ** 2
    assert twin.uniform() > 0.2  # so this is not one of the histories that are left straight
    noise_px = twin.normal(0, deviation, (40, 2)) * SCREEN_PX
    points = distort(
        2 * points_px / SCREEN_PX - 1, SHIPPED_SETTINGS, 16 / 9, np.random.default_rng(1)
    )
    assert_allclose(
        (points + 1) / 2 * SCREEN_PX, literal.augmented(points_px, SCREEN_PX, draws, noise_px)
    )


def test_training_on_simulation_repeats_itself():
    settings = replace(SHIPPED_SETTINGS, steps=3)
    first, second = (train_on_simulation(settings).change.weight for _ in range(2))
    assert first.any()
    assert torch.equal(first, second)


def test_training_on_truth_learns_a_shape_that_the_shipped_one_mistakes(rng):
    def ring(count):  # far from the screen's edges
        turns = rng.uniform(0, 2 * np.pi, count)
        return 0.55 * np.column_stack([np.cos(turns), np.sin(turns)])

    truth = pl.DataFrame((ring(3000) + 1) * [400, 300], ["true_x_px", "true_y_px"])
    truth = truth.with_columns(person=(pl.int_range(3000) // 300).cast(pl.String))
    settings = replace(TRUTH_SETTINGS, steps=150, batch_size=16, learning_rate=0.003, noise=0.01)
    trained = train_on_truth(truth, settings, screen_px=np.array([800, 600]))
    errors = []
    for clean in (ring(250) for _ in range(20)):
        distorted = apply_affine(clean, random_affine(settings, 4 / 3, rng))
        results = [
            distorted,
            *(undistort(distorted, distorted, each) for each in (PersonTransform.load(), trained)),
        ]
        errors.append([np.abs(each - clean).mean() for each in results])
    raw, shipped, own = np.mean(errors, 0)
    assert own < 0.7 * min(raw, shipped)


def test_the_command_and_the_pipeline_differ_only_in_steps_and_noise():
    pipeline = load_params(ROOT / "params.yaml").train_pt
    assert replace(TRUTH_SETTINGS, steps=pipeline.steps, noise=pipeline.noise) == pipeline
