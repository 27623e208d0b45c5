"""Does the eyeball model help? Compare models over seeds, datasets and numbers of training people.

DATA holds `columbia`, and `utmultiview` and `mpiigaze-p00` as tables of eye crops. To be cheap, the
study trains small networks briefly, on only the first of Columbia's five folds. It calls the
pipeline's own training, but skips DVC, MLflow, refinement and the final model.

It prints a Markdown table, and writes the same results to FOLDER/results as CSV, LaTeX and figures.
If it is stopped, the same command goes on where it was.
"""

import argparse
import shutil
from contextlib import chdir
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazeline.datasets.build import build_store
from gazeline.datasets.catalogue import open_dataset, other_request
from gazeline.errors import exit_on_error
from gazeline.evaluation.ablation import compare_models
from gazeline.evaluation.ablation_files import write_ablation_files
from gazeline.evaluation.labels import ablation_cells
from gazeline.files import digest
from gazeline.inference.store import predict_rows
from gazeline.pipeline import normalize, split, synthesize
from gazeline.progress import say
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.params import parse_assignments, set_params
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.rows import Rows
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.parquet import write_parquet
from gazeline.training.jobs import train
from gazeline.workspace.ablate import ablation_with
from gazeline.workspace.template import TEMPLATE

# The second of these tells the gain from synthetic eyes apart from that of the eyeball model.
MODELS = [
    "baseline",
    "baseline_synthetic",
    "hgn_uncertainty",
    "hgn_uncertainty,loss.heatmap_weight=1",
]
FOLD = "0"  # its test people are not among those on whom the settings were tuned
COLUMBIA, MPIIGAZE, UT = "columbia", "mpiigaze-p00", "utmultiview"
UT_RANGE_DEG = (18, 25)  # of pitch and yaw; UT's rebuilt labels are less sure further out

# These change params.yaml as it ships. No preset is used, since a preset may start from a model
# that has learnt the eyeball's geometry, and would lend it to the baseline.
RECIPE = {
    "compute.threads": 1,
    "normalize.dataset": COLUMBIA,
    "split.folds": 5,
    "split.validation_share": 0.125,
    "synthesize.count": 8000,
    "synthesize.pitch_deg": [-25, 25],
    "synthesize.yaw_deg": [-30, 30],
    "synthesize.head_pitch_deg": [-15, 15],
    "synthesize.head_yaw_deg": [-35, 35],
    "model.name": "hgn_uncertainty",
    "model.initial_weights": "random",
    "model.backbone": "resnet10",
    "model.head_pose": False,
    "model.views": 1,
    "loss.heatmap_weight": 0.1,
    "pretrain.epochs": 4,
}
# An epoch of five people has a seventh of the steps, so they get more epochs.
TRAINING_SETS = {
    "35 people": {"split.train_people": None, "train.epochs": 5},
    "5 people": {"split.train_people": 5, "train.epochs": 15},
}

TestSets = dict[str, tuple[Store, Rows]]


def read_data(params: Params, data: Path) -> TestSets:
    """Make the stores that training reads, and return the eyes that every network is scored on."""
    for stage in (normalize, split, synthesize):
        stage.run(params)
    columbia = Store(layout.SAMPLES)
    test_sets = {COLUMBIA: (columbia, columbia.rows_of(read_roles(FOLD).test))}
    request = other_request(params.normalize, columbia.source.label_convention, for_training=False)
    for key in (MPIIGAZE, UT):
        dataset = open_dataset("table", data / key, request)
        shards = layout.other_shards("test_on", key)
        store = build_store(dataset, request, layout.test_on(key), shards)
        rows = np.arange(len(store))
        if key == UT:
            rows = rows[(np.abs(store.gaze_deg[rows]) <= UT_RANGE_DEG).all(axis=1)]
        test_sets[key] = store, rows
    return test_sets


def predictions(params: Params, key: str, test_sets: TestSets) -> pl.DataFrame:
    """Train one of `params.compared_models` and predict the test sets, unless that is done."""
    model = params.compared_models[key]
    params = params.for_model(model)
    path = Path("predictions", f"{digest(model.key, asdict(replace(params, ablation={})))}.parquet")
    if not path.exists():
        say(f"{model.key}, with {len(read_roles(FOLD).train)} people")
        # The other training set finds this checkpoint finished, and so does not pretrain again.
        train(layout.PRETRAIN, params, ablation_key=key, keep_checkpoint=True)
        network = train(FOLD, params, ablation_key=key)
        tables = [
            predict_rows(network, store, rows).with_columns(dataset=pl.lit(name))
            for name, (store, rows) in test_sets.items()
        ]
        write_parquet(pl.concat(tables, how="diagonal_relaxed"), path)
    return pl.read_parquet(path)


def without_offsets(table: pl.DataFrame) -> pl.DataFrame:
    """Remove the mean error of each eye at each camera, as a perfect calibration would."""
    for axis in ("pitch", "yaw"):
        found_deg, true_deg = pl.col(f"{axis}_deg"), pl.col(f"true_{axis}_deg")
        offset_deg = (found_deg - true_deg).mean().over("person", "session", "eye")
        table = table.with_columns(found_deg - offset_deg)
    return table


def compare(params: Params, tables: dict[str, pl.DataFrame]) -> dict[str, Any]:
    """Return the comparison for each column of the results, from the tables of all models."""
    scored_rows = {
        "Columbia": lambda table: table.filter(dataset=COLUMBIA),
        "MPIIGaze": lambda table: table.filter(dataset=MPIIGAZE),
        "MPIIGaze without offsets": lambda table: without_offsets(table.filter(dataset=MPIIGAZE)),
        # This copy of UT has guessed camera positions, so its raw errors would mean nothing.
        "UT without offsets": lambda table: without_offsets(table.filter(dataset=UT)),
    }
    return {
        title: compare_models(params, {key: rows_of(table) for key, table in tables.items()})
        for title, rows_of in scored_rows.items()
    }


def print_markdown(results: dict[str, dict[str, Any]]) -> None:
    """Print a row for each training set and model, and a column for each test set."""
    titles = ["Trained on", "Model", *next(iter(results.values()))]
    rows = [titles, ["---"] * len(titles)]
    for training_set, columns in results.items():
        for of_model in zip(*map(ablation_cells, columns.values()), strict=True):
            row = [training_set, of_model[0][0]]
            for (*_, error, _, interval), column in zip(of_model, columns.values(), strict=True):
                row.append(f"{error} ({interval})" if interval and column["people"] > 1 else error)
            rows.append(row)
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print("\nEach cell has one eye's error, with its SD between seeds. In brackets is the 95%")
    print("interval of its difference from the baseline, paired over people.")


def run_study(data: Path, models: list[str], seeds: int, changes: dict[str, object]) -> None:
    """Run the study in the current folder."""
    shutil.copyfile(TEMPLATE / layout.PARAMS, layout.PARAMS)
    recipe = RECIPE | {"normalize.path": str(data / COLUMBIA)} | changes
    set_params(layout.PARAMS, recipe)
    params = set_params(layout.PARAMS, {"ablation": ablation_with(Path(), models, seeds)})
    test_sets = read_data(params, data)

    # Seed by seed, so that a study which is cut short can be finished with fewer seeds.
    tables: dict[str, dict[str, pl.DataFrame]] = {name: {} for name in TRAINING_SETS}
    for key, model in sorted(params.compared_models.items(), key=lambda item: item[1].repeat):
        for name, of_set in TRAINING_SETS.items():
            params = set_params(layout.PARAMS, of_set | changes)
            split.run(params)
            tables[name][model.key] = predictions(params, key, test_sets)

    results = {name: compare(params, tables[name]) for name in TRAINING_SETS}
    by_label = {
        f"{title}, trained on {name}": comparison
        for name, columns in results.items()
        for title, comparison in columns.items()
    }
    write_ablation_files(by_label, Path("results"))
    print_markdown(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new one, or this study's")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--also", nargs="+", default=[], metavar="MODEL", help="more models")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="other params")
    options = parser.parse_args()
    if (options.folder / "dvc.yaml").exists():
        parser.error("FOLDER is a workspace, whose params the study would overwrite.")

    data = options.data.resolve()
    options.folder.mkdir(parents=True, exist_ok=True)
    with chdir(options.folder):
        run_study(data, MODELS + options.also, options.seeds, parse_assignments(options.set))


if __name__ == "__main__":
    with exit_on_error():
        main()
