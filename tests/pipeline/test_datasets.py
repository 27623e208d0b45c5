"""Each dataset from `init` to its report, with the protocol that it brings."""

import gzip
import pickle
import zipfile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from running import mlflow_runs, run_folds
from support import TINY, command, write_crops
from typer.testing import CliRunner

from gazeline.cli.app import app
from gazeline.cli.printing import show_run
from gazeline.errors import GazelineError
from gazeline.files import read_json
from gazeline.geometry.screen import point_px
from gazeline.inference.dataset import predict_dataset
from gazeline.pipeline import ablate, calibrate, evaluate, leaderboard, transform
from gazeline.storage.config import layout
from gazeline.storage.params import set_params
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.formats import write_table
from gazeline.storage.tables.from_store import table_of, with_angles, with_screen_points
from gazeline.training.jobs import train
from gazeline.workspace.create import init_workspace

SMALL = {key: value for key, value in TINY.items() if key != "split.folds"} | {
    "pretrain.epochs": 1,
    "train.epochs": 1,
}


@pytest.fixture
def begin(native_set, tmp_path, monkeypatch):
    def begin(kind, **options):
        name, folder, truths = native_set(kind)
        init_workspace(tmp_path / "ws", name, folder, **options)
        monkeypatch.chdir(tmp_path / "ws")
        return set_params(layout.PARAMS, SMALL), truths

    return begin


@pytest.mark.parametrize(
    ("kind", "model", "protocol", "samples", "on_screen"),
    [
        ("columbia", "hgn_uncertainty", "leave one person out", 36, False),
        ("frames", "hgn_uncertainty", "leave one person out", 36, False),
        ("gazehub", "hgn_uncertainty", "leave one person out", 18, False),
        ("mpiifacegaze", "face_resnet", "leave one person out", 18, True),
        ("mpiigaze", "hgn_uncertainty", "leave one person out", 42, False),
        ("mpiigaze_original", "hgn_uncertainty", "leave one person out", 36, True),
        ("utmultiview", "hgn_uncertainty", "leave one person out", 66, False),
        ("xgaze", "face_resnet", "a fixed split by person", 6, False),
    ],
)
def test_a_dataset_goes_through_the_stages(begin, kind, model, protocol, samples, on_screen):
    params, _ = begin(kind)
    run_folds(params, *map(str, params.split.folds))
    train("final", params)
    evaluate.run(params)
    metrics = read_json(layout.METRICS)
    assert [metrics[key] for key in ("model", "protocol", "samples")] == [model, protocol, samples]
    assert (
        bool(metrics["screen"])
        == on_screen
        == ("On the screen" in layout.SCORED_REPORT.read_text())
    )
    assert ("Beside published" in layout.SCORED_REPORT.read_text()) == (
        kind not in ("frames", "gazehub")
    )

    assert params.leaderboards == ["xgaze"] * (kind == "xgaze")
    for name in params.leaderboards:
        leaderboard.run(params, name)
        with zipfile.ZipFile(layout.leaderboard(name) / "initial.zip") as archive:
            lines = np.loadtxt(archive.open("within_eva_results.txt"), delimiter=",")
        table = pl.read_parquet(layout.leaderboard(name) / "predictions.parquet")
        listed = pl.concat(table.filter(person=f"subject00{number}") for number in (87, 49))
        assert_allclose(np.degrees(lines), listed.select("pitch_deg", "yaw_deg"))


POOLING_NETWORK = """
from torch import nn

class Net(nn.Sequential):
    uses_synthetic = False

    def __init__(self):
        super().__init__(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(12, 2))
"""


def test_an_ablation_with_one_scored_person_has_no_intervals(begin, tmp_path, capsys):
    begin("eve")
    (tmp_path / "ws/pooling.py").write_text(POOLING_NETWORK)
    ablation_model = {"name": "pooling:Net", "code": "pooling.py"}
    params = set_params(layout.PARAMS, {"ablation": {"pooling-Net": ablation_model}})
    run_folds(params, "0")
    train("final", params)
    ablate.run(params, "pooling-Net")
    evaluate.run(params)
    metrics = read_json(layout.METRICS)
    show_run(metrics)
    assert metrics["ablation"]["models"]["pooling:Net"]["interval_95"] is None
    assert "one person" in capsys.readouterr().out
    assert layout.SCORED_REPORT.read_text().count("<td>one person</td>") == 1


def test_refinement_on_the_screen_removes_each_cameras_bias_and_gives_angles_back(begin):
    params, _ = begin("eve")
    run_folds(params, "0")
    store = Store(layout.SAMPLES)
    table = table_of(store, store.labelled(store.rows_of(["val01", "train02"])))
    bias_deg = np.outer(np.where(table["session"] == "basler", 12, -12), [0, 1])
    table = with_angles(table, "", table.select("^true_.*_deg$").to_numpy() + bias_deg)
    table = with_screen_points(table, "").with_columns(is_test=pl.col("person") == "val01")
    write_table(table, layout.fold_table("predict", "0"))
    for stage in (calibrate, transform):
        stage.run(params, "0")

    result = pl.read_parquet(layout.fold_table("transform", "0"))
    means = result.group_by("session", "eye").agg(pl.mean("x_px", "sc_x_px"))
    assert np.ptp(means["x_px"].to_numpy()) > 400
    assert np.ptp(means["sc_x_px"].to_numpy()) < 1e-6
    projections = table.filter("is_test")["to_screen"].to_numpy().reshape(-1, 3, 3)
    points_px = point_px(projections, result.select("sc_pitch_deg", "sc_yaw_deg").to_numpy())
    assert_allclose(points_px, result.select("sc_x_px", "sc_y_px"))


@pytest.mark.slow
def test_eve_runs_under_dvc_with_other_datasets_and_writes_its_leaderboard(
    begin, native_set, tmp_path
):
    crops = write_crops(tmp_path / "My crops", people=2, frames=6)
    listed = pl.read_csv(crops / "samples.csv", infer_schema=False)
    listed.with_columns(label_convention=pl.lit("scaled")).write_csv(crops / "samples.csv")
    _, laptops, truths = native_set("mpiigaze_original")
    begin("eve", train_on=[("mpiigaze", laptops)], test_on=[("table", crops)])
    shown = command(".", "gazeline", "run").stdout
    assert command(".", "dvc", "status", "--json").stdout.strip() == "{}"

    metrics = read_json(layout.METRICS)
    assert [metrics[key] for key in ("model", "people", "samples")] == ["initnet", 1, 20]
    assert metrics["screen"]["both_eyes_error_cm"]["pt"] == pytest.approx(
        metrics["screen"]["both_eyes_error_px"]["pt"] * 0.0288, rel=0.001
    )
    assert list(metrics["also_trained_on"].values()) == [{"dataset": "mpiigaze", "caveat": None}]
    guests = Store(layout.train_on(*metrics["also_trained_on"]))
    assert (
        np.abs(guests.gaze_deg).mean() > 1.1 * np.abs([truth.gaze_deg for truth in truths]).mean()
    )
    cross = metrics["cross_dataset"]["mycrops"]
    assert (cross["people"], list(cross["error_deg"])[-2:]) == (2, ["pt", "refined"])
    for text in (shown, layout.SCORED_REPORT.read_text()):
        assert f"{cross['error_deg']['pt']:.2f}°" in text
        assert "those of table scaled" in text
    _, [(run, _)] = mlflow_runs(".")
    assert "labels of the target" in run.data.tags["cross_dataset.mycrops.refinement_caveat"]

    with zipfile.ZipFile(next(layout.leaderboard("eve").glob("for_codalab_*.zip"))) as archive:
        pickled = gzip.decompress(archive.read(*archive.namelist()))
    clip = pickle.loads(pickled)["test01"]["step007_image_MIT-i2267703789"]["webcam_c"]
    assert b"_core" not in pickled
    assert clip["timestamps"][[1, 6]].tolist() == [1560000000153456789, 0]
    assert clip["PoG_px_final"].shape == (30, 2)
    assert np.isfinite(clip["PoG_px_final"]).all()

    assert predict_dataset(crops, layout.MODEL, "table")["caveat"].str.contains("scaled").all()
    with pytest.raises(
        GazelineError, match=r"reads 128×128 colour eyes, but mpiigaze .* grey eyes"
    ):
        predict_dataset(native_set("mpiigaze")[1], layout.MODEL, "mpiigaze")
    loading = """
import numpy as np
import gazeline.tracking
import mlflow
mlflow.set_tracking_uri("sqlite:///mlruns/mlflow.db")
inputs = {"patches": np.zeros((2, 128, 128, 3), np.uint8), "is_right": np.ones(2, bool)}
print(mlflow.pyfunc.load_model("models:/gazeline/1").predict(inputs)["gaze_deg"].shape)"""
    assert command(".", "python", "-c", loading).stdout.strip() == "(2, 2)"


def test_inspect_counts_and_pictures_a_dataset_even_with_many_losses(begin, tmp_path):
    params, _ = begin("mpiigaze_original")
    for image in sorted(tmp_path.glob("*/*/Data/Original/p01/day01/*.jpg"))[:4]:
        image.write_text("no image")
    shown = CliRunner().invoke(app, ["inspect"], catch_exceptions=False).stdout
    assert ["p01", "4", "4", "8"] in [line.split()[:4] for line in shown.splitlines()]
    assert "Files skipped, not a readable image: 4" in shown
    page = layout.INSPECTION.read_text()
    assert (page.count("<img"), page.count("not a readable image")) == (2, 4)
    assert len(list(layout.OWN_SHARDS.glob("*/*.u8"))) == 3

    elsewhere = ["inspect", params.normalize.path, "--dataset", "mpiigaze", "--limit", "2"]
    shown = CliRunner().invoke(app, elsewhere, catch_exceptions=False).stdout
    assert ["p00", "2", "2", "0"] in [line.split()[:4] for line in shown.splitlines()]
    with pytest.raises(GazelineError, match="--force"):
        CliRunner().invoke(app, elsewhere, catch_exceptions=False)
