import re

import literal
import numpy as np
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose
from support import ROOT, command, gaze_log

from gazeline.errors import GazelineError
from gazeline.refinement.field import FieldOfView
from gazeline.refinement.job import RefinementJob
from gazeline.refinement.person_transform import history_map, point_map
from gazeline.refinement.refine import refine
from gazeline.refinement.refiner import Method
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.tables.columns import named

SCREEN_PX = np.array([1600.0, 900.0])


def test_the_maps_are_algorithm_1s(rng):
    points_px, flags = rng.uniform(-300, 1800, (60, 2)), rng.uniform(size=60) < 0.8
    points = 2 * points_px / SCREEN_PX - 1
    wanted = literal.history_map(points_px, flags, SCREEN_PX)
    assert_allclose(history_map(points[flags]), wanted, atol=1e-6)
    assert_allclose(point_map(points[0]), literal.point_map(points_px[0], SCREEN_PX), atol=1e-6)


def test_the_network_has_the_released_size():
    assert sum(map(torch.numel, PersonTransform.load().parameters())) == 38_970


def test_up_and_left_are_the_screens_top_left_and_the_mapping_inverts(rng):
    field = FieldOfView(unit="deg", low=(-20, -20), high=(4, 20), mean=(0, 0))
    assert_allclose(field.to_screen(np.array([[4, 20], [-8, -20]])), [[-1, -1], [1, 0]])
    angles_deg = rng.uniform(-50, 50, (20, 2))
    assert_allclose(field.from_screen(field.to_screen(angles_deg)), angles_deg)


def test_the_shipped_transform_undoes_distortions_of_real_viewing(shared):
    script, table = ROOT / "benchmarks/transform.py", shared / "free-viewing.csv"
    whole = command(".", "python", script, table).stdout.splitlines()[3]
    removed_percent, moved_percent = map(float, re.findall(r"([\d.]+)%", whole))
    assert removed_percent >= 50
    assert moved_percent < 2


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
    unshear.change.bias.data[[1, 2]] = torch.tensor([0.3 / 0.45, 0.5]).arctanh()
    job = RefinementJob(table)
    with_it, without = (job.refine(Method(), transform=each).shifts for each in (unshear, None))
    assert np.array_equal(with_it, without) != used
    assert_allclose(with_it.mean(0), without.mean(0), atol=0.01)  # its translation is left out


def test_a_file_that_is_no_transform_is_named(tmp_path):
    (tmp_path / "pt.safetensors").write_text("no weights")
    with pytest.raises(GazelineError, match=r"pt\.safetensors is not a person transform"):
        refine(gaze_log(), transform=tmp_path / "pt.safetensors")
