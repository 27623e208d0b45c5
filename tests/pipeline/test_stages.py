"""The stages' functions, called in order on a user's own crops."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from running import run_folds
from support import write_crops

from gazeline.cli.printing import show_run
from gazeline.errors import GazelineError
from gazeline.evaluation.table import compare_tables, evaluate_table
from gazeline.files import read_json
from gazeline.inference.store import predict_rows
from gazeline.models.bundle import load_model
from gazeline.pipeline import (
    ablate,
    ablate_on,
    evaluate,
    normalize,
    predict,
    split,
)
from gazeline.pipeline import test_on as cross_dataset
from gazeline.storage.config import layout
from gazeline.storage.outputs import rescue_user_files
from gazeline.storage.params import set_params
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.store import Store
from gazeline.training.jobs import train
from gazeline.workspace.ablate import ablation_with

SAMPLES = Path("crops/samples.csv")


@pytest.fixture
def own(tiny):
    write_crops(SAMPLES.parent)
    return set_params(layout.PARAMS, {"normalize.dataset": "table", "normalize.path": "crops"})


def edit_samples(**columns):
    table = pl.read_csv(SAMPLES, schema_overrides={"person": pl.String, "frame": pl.String})
    table.with_columns(**columns).write_csv(SAMPLES)


def fold_results(fold):
    files = (layout.network(fold) / "model.safetensors", layout.person_transform(fold))
    table = pl.read_parquet(layout.fold_table("transform", fold))
    return [path.read_bytes() for path in files], table.drop("^true_.*$")


def test_test_peoples_labels_reach_neither_their_folds_weights_nor_their_predictions(own):
    run_folds(own, "0", "1")
    (weights, table), (other_weights, _) = fold_results("0"), fold_results("1")
    assert (table["pt_yaw_deg"] != table["yaw_deg"]).all()

    tested = pl.col("person").is_in(read_roles("0").test)
    edit_samples(
        true_pitch_deg=pl.col("true_pitch_deg") + 20 * tested,
        true_yaw_deg=pl.when(tested).then(-2 * pl.col("true_yaw_deg")).otherwise("true_yaw_deg"),
    )
    run_folds(own, "0", "1")
    assert fold_results("0")[0] == weights
    assert_frame_equal(fold_results("0")[1], table, check_exact=True)
    assert fold_results("1")[0] != other_weights  # there, they are training people


def test_untidy_data_is_reported_and_real_eyes_stay_out_of_the_report(own, capsys):
    name = "<b>$\\oops{$"
    edit_samples(
        person=pl.col("person").replace("000", name),
        true_yaw_deg=pl.when(pl.col("frame") != "00003").then("true_yaw_deg"),
    )
    Path("crops/eyes/9.png").write_text("no image")
    run_folds(own, "0", "1")
    train("final", own)
    evaluate.run(own)

    assert "eyes/9.png: not a readable image" in capsys.readouterr().err
    metrics, predictions = read_json(layout.METRICS), pl.read_parquet(layout.PREDICTIONS)
    counts = [metrics[key] for key in ("samples", "unlabelled_samples", "skipped_samples")]
    assert counts == [131, 12, 1]
    assert predictions["refined_yaw_deg"].is_finite().sum() == 143
    report = layout.SCORED_REPORT.read_text()
    assert "eyes/9.png" in report
    assert "&lt;b&gt;$" in report
    assert "<b>" not in report

    real_eyes = layout.LOCAL_EYES.read_text().split('src="')[1].split('"')[0]
    assert real_eyes not in report
    evaluate.run(set_params(layout.PARAMS, {"evaluate.real_eyes_in_report": True}))
    assert real_eyes in layout.SCORED_REPORT.read_text()


def test_a_person_without_labels_is_named(own):
    edit_samples(true_yaw_deg=pl.when(pl.col("person") != "002").then("true_yaw_deg"))
    normalize.run(own)
    with pytest.raises(GazelineError, match="No sample of 002 has"):
        split.run(own)


def test_the_baseline_as_the_workspaces_model_sees_no_synthetic_eye(own):
    def run(changes):
        params = set_params(layout.PARAMS, changes)
        run_folds(params, "0", "1")
        return params, fold_results("0")[0]

    _, weights = run({"model.name": "baseline"})
    params, again = run({"synthesize.pitch_deg": [20, 30]})
    assert again == weights
    train("final", params)
    evaluate.run(params)
    assert read_json(layout.METRICS)["pretrained_error_deg"] is None
    assert "does not learn uncertainty" in layout.SCORED_REPORT.read_text()


def test_an_ablation_model_scores_what_it_would_as_the_workspaces_model(own):
    alike = {"model.name": "mtl", "loss.heatmap_weight": 2, "seed": 1}
    original = layout.PARAMS.read_text()
    run_folds(own)  # the synthetic eyes are those of the workspace's seed
    as_main = set_params(layout.PARAMS, alike)
    for training in ("pretrain", "1"):
        train(training, as_main)
    predict.run(as_main, "1")

    layout.PARAMS.write_text(original)
    ablation = ablation_with(Path(), ["mtl,loss.heatmap_weight=2"], seeds=2)
    key = "mtl-loss-heatmap_weight-2-repeat-1"
    ablate.run(set_params(layout.PARAMS, {"ablation": ablation}), key)
    in_ablation = pl.read_parquet(layout.ablation_table(key)).filter(fold=1)
    expected = pl.read_parquet(layout.fold_table("predict", "1")).filter("is_test")
    assert_frame_equal(
        in_ablation.drop("fold", "synthetic"), expected.drop("is_test"), abs_tol=1e-3
    )


def test_another_dataset_scores_the_final_model_with_a_caveat_and_the_ablation_by_its_folds(
    own, capsys
):
    write_crops(Path("other"), people=2, frames=6)
    changes = {
        "test_on": {"other": {"dataset": "table", "path": "other"}},
        "ablation": ablation_with(Path(), ["baseline,model.width=2"], seeds=1),
        "split.train_people": 1,
    }
    params, key = set_params(layout.PARAMS, changes), "baseline-model-width-2"
    run_folds(params, "0", "1")
    train("final", params)
    ablate.run(params, key)
    cross_dataset.run(params, "other")
    ablate_on.run(params, "other")
    evaluate.run(params)

    table = pl.read_parquet(layout.ablation_cross_table("other"))
    other = Store(layout.test_on("other"))
    for model, folder in ((key, layout.network("1", key)), (own.model.name, layout.network("1"))):
        expected = predict_rows(load_model(folder)[0], other, np.arange(len(other)))
        predicted = table.filter(model=model, fold=1)
        assert predicted["yaw_deg"].to_list() == pytest.approx(expected["yaw_deg"].to_list())

    metrics = read_json(layout.METRICS)
    show_run(metrics)
    error_deg = metrics["ablation"]["cross_dataset"]["other"]["models"][key]["error_deg"]
    latex = (layout.ABLATION_FILES / "table.tex").read_text()
    shown, report = capsys.readouterr().out, layout.SCORED_REPORT.read_text()
    for text in (shown, report, latex):
        assert f"{error_deg:.2f}" in text
        assert "training on 1 of the people" in text
    final_table = layout.cross_table("other")
    for text in (
        shown,
        report,
        metrics["cross_dataset"]["other"]["refinement_caveat"],
        evaluate_table(final_table)["caveats"][0],
        compare_tables(final_table, final_table)["caveats"][0],
    ):
        assert "refinement used the labels of the target" in text

    rescue_user_files(Path())
    assert not layout.RESCUED.exists()
    params = set_params(layout.PARAMS, {"ablation": {}})
    ablate_on.run(params, "other")
    (layout.ABLATION_FILES / "mine.tex").touch()
    evaluate.run(params)
    assert [path.name for path in layout.ABLATION_FILES.iterdir()] == ["mine.tex"]


def test_a_vanished_person_stops_the_run_and_keeps_their_shard_unless_forgotten(own):
    for stage in (normalize, split):
        stage.run(own)
    pl.read_csv(SAMPLES, infer_schema=False).remove(person="002").write_csv(SAMPLES)
    with pytest.raises(GazelineError, match=r"002 of folds\.csv is no longer in the dataset"):
        normalize.run(own)
    assert len(list(layout.OWN_SHARDS.iterdir())) == 6
    layout.FORGOTTEN.write_text("002\n003\n")
    for stage in (normalize, split):
        stage.run(own)
    assert sorted(read_roles("0").known + read_roles("0").test) == ["000", "001", "004", "005"]
