import subprocess
import sys
from dataclasses import asdict

import literal
import numpy as np
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose
from support import ROOT
from torch.nn import functional

from gazeline.refinement.job import RefinementJob
from gazeline.refinement.refine import refine
from gazeline.refinement.refiner import Method
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.params import load_params

SCREEN_PX = np.array([1600.0, 900.0])
REFINED = ["refined_x_px", "refined_y_px"]


def two_eyes(rng, frames):
    eyes = rng.normal([950, 380], [330, 190], (frames, 1, 2)) + rng.normal(0, 30, (frames, 2, 2))
    eyes[rng.uniform(size=(frames, 2)) < 0.03] += 4000
    return eyes


def row_each_frame(eyes):
    names = [f"{side}{axis}_px" for side in ("", "left_", "right_") for axis in "xy"]
    table = pl.DataFrame(np.hstack([eyes.mean(1), eyes.reshape(-1, 4)]), names)
    return table.with_columns(person=pl.lit("a"), time_s=pl.int_range(pl.len()) / 10)


def row_each_eye(eyes):
    return pl.DataFrame(eyes.reshape(-1, 2), ["x_px", "y_px"]).with_columns(
        person=pl.lit("a"),
        eye=pl.Series(["left", "right"] * len(eyes)),
        time_s=pl.int_range(pl.len()) // 2 / 10,
    )


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("layout", [row_each_frame, row_each_eye])
def test_vm_and_sc_are_the_papers(rng, layout, online):
    eyes, table_rows = two_eyes(rng, 150), 1 + (layout is row_each_eye)
    truth = pl.DataFrame(rng.uniform(0, 900, (50, 2)), ["true_x_px", "true_y_px"])
    others = truth.with_columns(person=pl.Series(["b"] * 10 + ["c"] * 40))
    table = layout(eyes)
    outcome = RefinementJob(table, others, SCREEN_PX).refine(Method(name="paper"), online=online)

    flags = literal.validity(eyes, SCREEN_PX, online)
    wanted = literal.self_calibration(eyes.mean(1), flags, truth.to_numpy().mean(0), online)
    found = table.select("x_px", "y_px").to_numpy() + outcome.shifts
    assert 3 < (~flags).sum() < 20
    assert (outcome.distrust[table_rows - 1 :: table_rows] == 0).tolist() == flags.tolist()
    assert_allclose(found.reshape(150, table_rows, 2).mean(1), wanted, atol=1e-8)


def test_directions_are_refined_as_points_are(rng):
    """A field of about 16° by 9° is the screen, seen from behind."""
    eyes = two_eyes(rng, 300).mean(1)
    corners = np.repeat([[1.0, 1.0], SCREEN_PX], 10, axis=0)

    def run(names, convert):
        table = pl.DataFrame(convert(eyes), names).with_columns(
            person=pl.lit("a"), time_s=pl.int_range(pl.len())
        )
        others = pl.DataFrame(convert(corners), [f"true_{name}" for name in names])
        result = refine(table, others.with_columns(person=pl.lit("b")), method="paper")
        return result.table.select(f"refined_{name}" for name in names).to_numpy()

    def to_angles(points_px):
        return -points_px[:, ::-1] / 100

    in_pixels = run(["x_px", "y_px"], lambda points: points)
    assert_allclose(run(["pitch_deg", "yaw_deg"], to_angles), to_angles(in_pixels), atol=1e-4)


@pytest.mark.parametrize("online", [False, True])
def test_the_cached_transform_is_within_half_a_percent_of_warping_each_samples_maps(rng, online):
    eyes = np.repeat(rng.uniform([300, 100], [1500, 800], (2300, 1, 2)), 2, axis=1)
    table, flags = row_each_frame(eyes), np.ones(2300, bool)
    found = refine(table, screen_px=(1600, 900), method="paper", online=online).table
    calibrated = table.select("x_px", "y_px").to_numpy()
    calibrated += (
        RefinementJob(table, None, SCREEN_PX).refine(Method(name="paper"), online=online).shifts
    )
    transform, apart_px, moved_px = PersonTransform.load(), [], []
    for row in range(2005, 2300, 30):
        history = literal.history_of(row, 2300, online)
        point = literal.point_map(calibrated[row], SCREEN_PX)
        drawn = literal.history_map(calibrated[history], flags[history], SCREEN_PX)
        maps = torch.from_numpy(np.stack([point, drawn]))[None]
        affine = transform(maps).detach() * torch.tensor([1, 1, 0.7])
        grid = functional.affine_grid(affine, maps.shape, align_corners=False)
        warped = functional.grid_sample(maps, grid, align_corners=False)[0, 0].numpy()
        centre = [np.average(np.arange(len(x)) + 0.5, weights=x) for x in map(warped.sum, (0, 1))]
        wanted_px = (np.divide(centre, [128, 72]) - 0.15) / 0.7 * SCREEN_PX
        apart_px.append(np.hypot(*(wanted_px - found.select(REFINED).row(row))))
        moved_px.append(np.hypot(*(wanted_px - calibrated[row])))
    assert np.mean(apart_px) < 0.005 * 1600 < np.mean(moved_px) / 4
    if online:
        assert_allclose(found.select(REFINED)[:2000], calibrated[:2000])


def test_a_lone_sample_stays_where_it_is():
    table = pl.DataFrame({"person": ["a"], "x_px": [10.0], "y_px": [20.0]})
    result = refine(table, screen_px=(800, 600), method="paper").table
    assert result.select(*REFINED, "note").row(0) == (
        10,
        20,
        "not corrected: too few trusted samples",
    )


def test_the_methods_defaults_are_those_of_params_yaml():
    params = load_params(ROOT / "params.yaml")
    wanted = asdict(params.calibrate) | asdict(params.transform)
    assert Method().model_dump(exclude={"name"}) == wanted


def test_vm_and_sc_need_no_torch():
    code = "import sys, gazeline.refinement.side_by_side; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
