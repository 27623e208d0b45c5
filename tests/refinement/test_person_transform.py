import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose
from support import ROOT, command, gaze_log

from gazeline.errors import GazelineError
from gazeline.refinement.field import Field
from gazeline.refinement.job import RefinementJob
from gazeline.refinement.person_transform import moved
from gazeline.refinement.refine import refine
from gazeline.refinement.refiner import Method
from gazeline.refinement.transform_network import PersonTransform
from gazeline.refinement.transform_training import (
    SHIPPED_SETTINGS,
    TRUTH_SETTINGS,
    random_affine,
    train_on_simulation,
    train_on_truth,
)
from gazeline.storage.tables.columns import named


def test_the_network_has_the_released_size():
    assert sum(map(torch.numel, PersonTransform.load().parameters())) == 38_970


def test_up_and_left_are_the_screens_top_left_and_the_mapping_inverts(rng):
    field = Field(unit="deg", low=(-20, -20), high=(4, 20), mean=(0, 0))
    assert_allclose(field.to_screen(np.array([[4, 20], [-8, -20]])), [[-1, -1], [1, 0]])
    angles_deg = rng.uniform(-50, 50, (20, 2))
    assert_allclose(field.from_screen(field.to_screen(angles_deg)), angles_deg)


def test_the_shipped_transform_undoes_distortions_of_real_viewing(shared):
    script, table = ROOT / "benchmarks/transform.py", shared / "free-viewing.csv"
    whole = command(".", "python", script, table).stdout.splitlines()[3]
    removed_percent, moved_percent = map(float, re.findall(r"([\d.]+)%", whole))
    assert removed_percent >= 50
    assert moved_percent < 2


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
        bent = moved(clean, random_affine(settings, 4 / 3, rng))
        results = [
            bent,
            *(each.undistort(bent, bent) for each in (PersonTransform.load(), trained)),
        ]
        errors.append([np.abs(each - clean).mean() for each in results])
    raw, shipped, own = np.mean(errors, 0)
    assert own < 0.7 * min(raw, shipped)


def test_row_order_and_untrusted_rows_do_not_shape_the_transform():
    table, others = gaze_log(1, 50).drop("time_s"), gaze_log(4, seed=1)[400:]
    table = table.with_columns(valid=pl.col("image") != "0")

    def run(table):
        return refine(table, others, method="paper").table.select(named("refined_")).to_numpy()

    assert_allclose(run(table.reverse())[::-1], run(table), atol=0.01)
    wild = table.with_columns(pl.col("yaw_deg") + 40 * ~pl.col("valid"))
    assert_allclose(run(wild)[table["valid"]], run(table)[table["valid"]])


@pytest.mark.parametrize(("shear", "used"), [(0.3, True), (0, False)])
def test_the_default_method_transforms_only_if_labelled_people_gain(shear, used):
    table = gaze_log(8, noise_deg=0.1).with_columns(
        pl.col("yaw_deg") + 2 * shear * (pl.col("true_pitch_deg") + 8)
    )
    unshear = PersonTransform()
    unshear.change.bias.data[1] = np.arctanh(0.3 / 0.45)
    study = RefinementJob(table)
    with_it, without = (study.refine(Method(), transform=each).moves for each in (unshear, None))
    assert np.array_equal(with_it, without) != used


def test_a_file_that_is_no_transform_is_named(tmp_path):
    (tmp_path / "pt.safetensors").write_text("no weights")
    with pytest.raises(GazelineError, match=r"pt\.safetensors is no transform"):
        refine(gaze_log(), transform=tmp_path / "pt.safetensors")
