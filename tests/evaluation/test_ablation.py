from dataclasses import replace

import polars as pl
import pytest
from support import gaze_log

from gazeline.evaluation.ablation import compare_models
from gazeline.evaluation.ablation_files import remove_ablation_files, write_ablation_files
from gazeline.storage.config import layout
from gazeline.storage.config.settings import MODELS_PATH, AblationModel
from gazeline.storage.outputs import rescue_user_files

BASELINE, MTL = AblationModel("baseline", MODELS_PATH), AblationModel("mtl", MODELS_PATH)
MINE = AblationModel("my_net:Net", "my_net.py")


def off_by(pitch_deg, people=8):
    """Each person errs by their number, and by `pitch_deg` more."""
    person_deg = pl.col("person").str.slice(1).cast(pl.Float64)
    return gaze_log(people, frames=5).with_columns(
        pitch_deg=pl.col("true_pitch_deg") + person_deg + pitch_deg, yaw_deg="true_yaw_deg", fold=0
    )


def compared(params, own_table, *others):
    """Compare the workspace's model with others, each given with its table."""
    params = replace(params, ablation={model.key: model for model, _ in others})
    tables = {model.key: table for model, table in others}
    return compare_models(params, tables | {params.own_model.key: own_table})


def test_differences_are_paired_by_person_and_models_come_in_the_papers_order(params):
    result = compared(params, off_by(1), (MINE, off_by(5)), (BASELINE, off_by(2)))
    assert (result["against"], result["people"]) == ("baseline", 8)
    assert list(result["models"]) == ["baseline", "hgn_uncertainty", "my_net:Net"]
    hgn = result["models"]["hgn_uncertainty"]
    assert (hgn["error_deg"], hgn["sd_deg"]) == (pytest.approx(4.5), None)
    assert hgn["interval_95"] == pytest.approx([4.5 - 1.6, 4.5 + 1.6], abs=0.15)
    assert [hgn["difference_deg"], *hgn["difference_interval_95"]] == pytest.approx([-1] * 3)


def test_without_a_baseline_the_workspaces_model_is_the_reference(params):
    result = compared(params, off_by(1), (MTL, off_by(3)))
    assert result["against"] == "hgn_uncertainty"
    assert result["models"]["mtl"]["difference_deg"] == pytest.approx(2)


def test_a_model_with_a_head_start_says_so_and_is_not_the_reference_for_designs(params):
    from_random = params.own_model
    params = replace(params, model=replace(params.model, initial_weights="shipped"))
    result = compared(params, off_by(1), (MTL, off_by(3)), (from_random, off_by(2)))
    assert {each["label"]: each["difference_deg"] for each in result["models"].values()} == {
        "MTL": pytest.approx(1),
        "HGN + uncertainty": 0,
        "HGN + uncertainty, started from shipped": pytest.approx(-1),
    }
    assert compared(params, off_by(1), (MTL, off_by(3)))["against"] == params.own_model.key


def test_a_model_differs_from_itself_by_exactly_nothing(params):
    table = pl.concat([gaze_log(people=4, frames=500, seed=seed) for seed in range(8)])
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    model = compared(params, shuffled, (MTL, shuffled))["models"]["mtl"]
    assert model["difference_interval_95"] == [0, 0]


def test_seeds_are_averaged_and_a_model_with_a_setting_has_its_own_row(params):
    params = replace(params, seed=7)
    heavier = replace(params.own_model, settings={"loss": {"heatmap_weight": 0.5}})
    result = compared(
        params,
        off_by(1),
        (heavier, off_by(9)),
        (replace(params.own_model, repeat=2), off_by(5)),
        (replace(params.own_model, repeat=1), off_by(3)),
        (BASELINE, off_by(4)),
    )
    _, own, variant = result["models"].values()
    assert own["seeds"] == [7, 8, 9]
    assert own["seed_errors_deg"] == pytest.approx([4.5, 6.5, 8.5])
    assert (own["error_deg"], own["sd_deg"]) == pytest.approx((6.5, 2))
    assert own["difference_interval_95"] == pytest.approx([-1, -1])
    assert variant["label"] == "HGN + uncertainty, loss.heatmap_weight=0.5"
    assert (variant["seeds"], variant["difference_deg"]) == ([7], pytest.approx(5))


def test_folds_that_predict_the_same_frames_are_averaged_and_are_no_ensemble(params):
    true_deg = pl.col("true_pitch_deg")
    table = pl.concat(
        off_by(0).with_columns(pitch_deg=true_deg + error_deg, fold=fold)
        for fold, error_deg in enumerate((-2, 4))
    )
    model = compared(params, table)["models"]["hgn_uncertainty"]
    assert (model["error_deg"], model["both_eyes_error_deg"]) == pytest.approx((3, 3))


def test_the_files_hold_the_figures_keep_text_as_text_and_repeat_their_bytes(params, tmp_path):
    own = compared(params, off_by(1), (MINE, off_by(2)), (replace(MINE, repeat=1), off_by(4)))
    alone = compared(params, off_by(3, people=1), (MINE, off_by(1, people=1)))
    label = r"=1+1 & $\oops{ 50%"
    comparisons = {"ours": own, label: alone | {"caveat": "@a #1\nb"}}
    for name in ("first", "second"):
        write_ablation_files(comparisons, tmp_path / name)
    first, second = (
        {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}
        for name in ("first", "second")
    )
    assert first == second
    figures = {f"{stem}.{kind}" for stem in ("1-ours", "2-1-1-oops-50") for kind in ("pdf", "png")}
    assert first.keys() == {"table.csv", "table.tex", "written.txt", *figures}

    _, mine, _, mine_alone = pl.read_csv(first["table.csv"]).rows(named=True)
    numbers = [mine[name] for name in ("seeds", "error_deg", "sd_deg", "difference_low_deg")]
    assert numbers == pytest.approx([2, 6.5, 2**0.5, 2])
    assert (mine_alone["dataset"], mine_alone["caveat"]) == (f"'{label}", "'@a #1\nb")
    assert mine_alone["difference_low_deg"] is None

    latex = first["table.tex"].decode("ascii")
    assert r"my\_net:Net & 2 & 6.50$^\circ$ $\pm$ 1.41$^\circ$ & +2.00$^\circ$ & " in latex
    assert r"& $-$2.00$^\circ$ & one person \\" in latex
    assert r"\textit{=1+1 \& \$\textbackslash{}oops\{ 50\%}" in latex
    assert r"@a \#1 b" in latex


@pytest.mark.parametrize("is_rescued", [False, True])
def test_a_users_figure_is_never_taken_for_the_ablations(params, tmp_path, is_rescued):
    folder = tmp_path / layout.ABLATION_FILES
    write_ablation_files({"ours": compared(params, off_by(1), (MINE, off_by(2)))}, folder)
    (folder / "2027-plot.png").touch()
    if is_rescued:
        rescue_user_files(tmp_path)
        folder_of_rescued = tmp_path / layout.RESCUED / layout.ABLATION_FILES
        assert [*folder_of_rescued.iterdir()] == [folder_of_rescued / "2027-plot.png"]
    remove_ablation_files(folder)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["2027-plot.png"]
