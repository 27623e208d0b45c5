from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose
from support import gaze_log
from torch.nn import functional

from gazeline.geometry.angles import angular_error_deg
from gazeline.refinement.field import Field
from gazeline.refinement.guard import transform_if_it_helps
from gazeline.refinement.heatmaps import history_map, point_map
from gazeline.refinement.person_transform import PersonTransform, transformed_deg
from gazeline.refinement.transform_training import distort, train_transform
from gazeline.storage.tables import ANGLES, named, with_angles


def fixed_transform(change):
    transform = PersonTransform.for_field(Field((-20, -20), (4, 20), (-8, 0)))
    transform.change.bias.data = torch.tensor(change, dtype=torch.float32)
    return transform


def test_the_network_has_the_released_size():
    assert sum(map(torch.numel, PersonTransform().parameters())) == 38_970


def test_up_and_left_on_the_map_are_positive_and_the_mapping_inverts(rng):
    transform = fixed_transform([0] * 6)
    assert_allclose(
        transform.to_map(np.array([[4, 20], [-8, -20]])), [[-0.8, -0.8], [0.8, 0]], atol=1e-6
    )
    angles_deg = rng.uniform(-50, 50, (20, 2))
    assert_allclose(transform.from_map(transform.to_map(angles_deg)), angles_deg)


def test_a_history_map_joins_its_points():
    drawn = history_map(np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5]]))
    assert min(drawn[18, 64], drawn[36, 96]) > 0.7
    assert drawn[36, 64] == drawn[54, 32] == 0


def test_the_closed_form_agrees_with_warping_the_points_map(rng):
    for _ in range(10):
        transform, point = fixed_transform(rng.uniform(-0.3, 0.3, 6)), rng.uniform(-0.3, 0.3, 2)
        affine = transform(torch.zeros(1, 2, 72, 128)).detach()
        grid = functional.affine_grid(affine, [1, 1, 72, 128], align_corners=False)
        source = torch.from_numpy(point_map(point))[None, None]
        warped = functional.grid_sample(source, grid, align_corners=False)[0, 0].numpy()
        centre_px = [
            np.average(np.arange(warped.shape[1 - axis]), weights=warped.sum(axis))
            for axis in (0, 1)
        ]
        wanted = 2 * (np.add(centre_px, 0.5)) / [128, 72] - 1
        assert_allclose(transform.undistort(point[None], point[None])[0], wanted, atol=0.002)


def test_training_undoes_distortions_of_people_it_never_saw(params, rng):
    settings = replace(params.train_pt, noise_deg=0, steps=150, batch_size=16)
    transform = train_transform(gaze_log(12, 300), settings, seed=0)
    before_deg, after_deg = [], []
    for person in gaze_log(20, 300, seed=1).filter(eye="left").partition_by("person"):
        true_deg = person.select(named("true_")).to_numpy()
        guess_deg = transform.from_map(distort(transform.to_map(true_deg), settings, rng))
        table = with_angles(person, "", guess_deg).with_columns(valid=True)
        before_deg.append(angular_error_deg(guess_deg, true_deg))
        after_deg.append(angular_error_deg(transformed_deg(table, "", transform), true_deg))
    assert np.mean(after_deg) < 0.8 * np.mean(before_deg)


def test_row_order_and_untrusted_rows_do_not_shape_the_transform():
    torch.manual_seed(0)
    transform = fixed_transform([0] * 6)
    torch.nn.init.normal_(transform.change.weight)
    table = gaze_log(1, 50).with_columns(time_s=None, valid=pl.col("image") != "0")
    wanted = transformed_deg(table, "", transform)
    assert_allclose(transformed_deg(table.reverse(), "", transform)[::-1], wanted)
    wild = table.with_columns(pl.col("yaw_deg") + 40 * ~pl.col("valid"))
    assert_allclose(transformed_deg(wild, "", transform)[table["valid"]], wanted[table["valid"]])


@pytest.mark.parametrize(("gain", "used"), [(0.8, True), (1.0, False)])
def test_the_default_method_transforms_only_if_validation_people_gain(gain, used):
    widen = fixed_transform([0] * 6)
    widen.change.bias.data[0] = np.arctanh(-0.2 / 0.45)
    table = gaze_log(2, bias_deg=0).with_columns(
        refined_pitch_deg=ANGLES[0],
        refined_yaw_deg=gain * pl.col("yaw_deg"),
        valid=True,
        corrected=pl.col("person") == "p0",
    )
    result = transform_if_it_helps(table, table, widen, min_gain=0.05)
    ratio = result["refined_yaw_deg"] / table["refined_yaw_deg"]
    assert_allclose(ratio, np.where(table["corrected"].to_numpy() & used, 1.25, 1), atol=1e-5)
