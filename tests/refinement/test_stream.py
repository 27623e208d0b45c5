import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from support import ROOT, gaze_log

from gazeline.errors import GazelineError
from gazeline.refinement import job
from gazeline.refinement.refine import refine
from gazeline.refinement.stream import Stream
from gazeline.storage.tables.columns import named

METHODS = pytest.mark.parametrize("method", ["default", "paper"])
FIRST = pl.col("person") == "p0"


def untidy_log(rng, frames):
    table = gaze_log(5, frames).sort("time_s", maintain_order=True)
    chance = pl.lit(pl.Series(rng.uniform(size=len(table))))
    return table.with_columns(
        yaw_deg=pl.when(chance > 0.02).then(pl.col("yaw_deg") + 100 * (chance < 0.04)),
        session=(pl.col("time_s") > frames / 20).cast(pl.String),
        sigma_pitch_deg=1 + 9 * (chance > 0.98),
        sigma_yaw_deg=1.0,
        valid=~chance.is_between(0.5, 0.52),
        calibration=FIRST & (pl.col("eye") == "left") & (pl.col("time_s") > frames / 10 - 2.05),
    )


@METHODS
def test_a_stream_that_is_saved_and_loaded_gives_the_online_result(rng, tmp_path, method):
    table = untidy_log(rng, 2500 if method == "paper" else 300)  # past the transform's warm-up
    wanted = refine(table, method=method, online=True).table.filter(FIRST)
    stream, results, sizes = Stream(table, method=method, person="p0"), [], []
    for number, row in enumerate(table.filter(FIRST).iter_rows(named=True)):
        point, sigma, truth = ([row[x] for x in named(kind)] for kind in ("", "sigma_", "true_"))
        given = {name: row[name] for name in ("eye", "session", "valid")}
        calibration = truth if row["calibration"] else None
        results.append(
            stream.push(point, frame=row["image"], sigma=sigma, calibration=calibration, **given)
        )
        if number % 97 == 96:
            stream.save(tmp_path / "stream.json")
            stream = Stream.load(tmp_path / "stream.json")
            sizes.append((tmp_path / "stream.json").stat().st_size)
    points, valid, notes = zip(*results, strict=True)
    points = [point or (np.nan, np.nan) for point in points]
    assert_allclose(points, wanted.select(named("refined_")), atol=1e-6)
    assert (list(valid), list(notes)) == (wanted["valid"].to_list(), wanted["note"].to_list())
    assert sizes[-1] < 1.5 * sizes[0]


def test_a_stream_on_a_screen_gives_the_online_result_and_moves_a_spill_back(rng):
    true_px = rng.uniform(0, (1600, 900), (400, 2))
    table = pl.DataFrame(true_px + np.array([400, 0]), ["x_px", "y_px"]).with_columns(
        person=pl.lit("a")
    )
    wanted = refine(table, screen_px=(1600, 900), online=True).table
    stream = Stream(screen_px=(1600, 900))
    points = np.array([stream.push(row).point for row in table.select("x_px", "y_px").rows()])
    assert_allclose(points, wanted.select("refined_x_px", "refined_y_px"))
    assert_allclose(points[:19], table.select("x_px", "y_px")[:19])
    assert np.abs(points - true_px)[-100:].max() < 250


@METHODS
@pytest.mark.parametrize("reference", [None, "cohort"])
def test_online_output_owes_nothing_to_later_rows_or_to_batches(
    rng, monkeypatch, method, reference
):
    table = untidy_log(rng, 200).with_row_index()
    whole = refine(table, reference, method=method, online=True).table.filter(FIRST)
    monkeypatch.setattr(job, "_ONLINE_BATCH_ROWS", 7)
    for kept in (1, 2, 61, 250):
        cut = table.remove(FIRST & (pl.col("index") > whole["index"][kept - 1]))
        part = refine(cut, reference, method=method, online=True).table.filter(FIRST)
        assert_frame_equal(part, whole[:kept], rel_tol=1e-9)


def test_a_stream_needs_a_reference_and_a_whole_file(tmp_path):
    with pytest.raises(GazelineError, match="Choose one"):
        Stream()
    (tmp_path / "stream.json").write_text('{"format_version": 1, "refi')
    with pytest.raises(GazelineError, match="not a saved stream"):
        Stream.load(tmp_path / "stream.json")


def test_a_stream_of_the_first_release_keeps_its_calibration(rng, tmp_path):
    """That release kept sums of its calibration rows, about the first target."""
    saved = json.loads((ROOT / "tests/compatibility/stored/stream.json").read_text())
    true_deg = rng.uniform(-10, 10, (9, 2))
    point_deg = 0.8 * true_deg + 3 - true_deg[0]
    error_deg = true_deg - true_deg[0] - point_deg
    terms = [
        np.ones((9, 2)),
        point_deg,
        error_deg,
        point_deg**2,
        point_deg * error_deg,
        error_deg**2,
    ]
    sums = np.hstack(terms).sum(0).tolist()
    saved["refiner"]["tally"]["sums"] |= {
        "calibration origin": true_deg[0].tolist(),
        "calibration eye 1": sums,
        "calibration session 1": sums,
    }
    (tmp_path / "stream.json").write_text(json.dumps(saved))
    Stream.load(tmp_path / "stream.json").save(tmp_path / "again.json")
    for name in ("stream.json", "again.json"):
        assert Stream.load(tmp_path / name).push((7, -5), eye="left").point == pytest.approx(
            (5, -10)
        )
