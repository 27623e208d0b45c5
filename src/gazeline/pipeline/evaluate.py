"""Gather the folds' predictions, score them, and write the plots and the report."""

import numpy as np
import polars as pl

from gazeline.evaluation.ablation_files import remove_ablation_files, write_ablation_files
from gazeline.evaluation.labels import (
    LABELS,
    PREFIXES,
    TABLE_2,
    ablation_cells,
    ablation_comparisons,
    ablation_titles,
    dataset_label,
    model_label,
    single_label,
)
from gazeline.evaluation.metrics import run_metrics
from gazeline.evaluation.pages import figures
from gazeline.evaluation.pages.eyes import eyes_figure, quality_figure
from gazeline.evaluation.pages.figures import history_figure
from gazeline.evaluation.pages.rendering import write_page
from gazeline.evaluation.scores import error_by_history, per_person, row_errors
from gazeline.files import read_json, write_json
from gazeline.models import compute
from gazeline.models.bundle import load_model
from gazeline.models.network import GazeNetwork
from gazeline.refinement.gaze_log import in_time_order
from gazeline.storage.card import CARD
from gazeline.storage.config import layout
from gazeline.storage.config.designs import DESIGNS
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.rows import Rows
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.columns import ANGLES
from gazeline.storage.tables.delimited import write_delimited
from gazeline.storage.tables.parquet import write_parquet


def run(params: Params) -> None:
    compute.set_up(params.compute)
    store = Store(layout.SAMPLES)
    tables = []
    for fold in params.split.folds:
        table = pl.read_parquet(layout.fold_table("transform", str(fold)))
        tables.append(table.with_columns(fold=fold, synthetic=store.source.synthetic))
    predictions = pl.concat(tables).sort("person", maintain_order=True)
    write_parquet(predictions, layout.PREDICTIONS)
    metrics = run_metrics(predictions, store, params)
    write_json(layout.METRICS, metrics)

    label = dataset_label(metrics)
    people, curves = per_person(row_errors(predictions, PREFIXES)), _curves(params)
    steps = pl.DataFrame([*metrics["error_deg"].items()], ["step", "error_deg"], orient="row")
    lengths = error_by_history(in_time_order(predictions), ANGLES)
    plots = {"steps": steps, "people": people, "curves": curves, "history": lengths}
    for name, plot in plots.items():
        write_delimited(plot.with_columns(dataset=pl.lit(label)), layout.PLOTS / f"{name}.csv")
    # DVC leaves the plots' folder as it is, and the files of a dropped ablation would go stale.
    remove_ablation_files(layout.ABLATION_FILES)
    comparisons = ablation_comparisons(metrics)
    if comparisons:
        write_ablation_files(comparisons, layout.ABLATION_FILES)

    network, _ = load_model(layout.network("0"))
    has_uncertainty = DESIGNS[params.model.name].uncertainty
    test_rows = store.rows_of(predictions.filter(fold=0)["person"].unique())
    page = {"label": label, "source": store.source}
    page |= _eye_pictures(network, store, test_rows, with_quality=has_uncertainty)
    page["eyes_caption"] = "A random sample of the first fold's test eyes."
    write_page("eyes.html", layout.LOCAL_EYES, **page)

    # The report goes to MLflow, where others may see it.
    if not (store.source.synthetic or params.evaluate.real_eyes_in_report):
        synthetic = Store(layout.SYNTHETIC)
        if synthetic.patch == store.patch:
            every_row = np.arange(len(synthetic))
            page |= _eye_pictures(network, synthetic, every_row, with_quality=has_uncertainty)
            page["eyes_caption"] = (
                f"Synthetic training eyes; real ones stay in {layout.LOCAL_EYES}."
            )
        else:
            page |= {"eyes": None, "eyes_caption": f"Real samples stay in {layout.LOCAL_EYES}."}
    write_page(
        "report.html",
        layout.SCORED_REPORT,
        **page,
        metrics=metrics,
        labels=LABELS,
        single=single_label(metrics),
        online_labels=TABLE_2,
        model_label=model_label,
        comparisons=comparisons,
        ablation_titles=ablation_titles,
        ablation_cells=ablation_cells,
        people=people.rows(named=True),
        skipped=store.skipped,
        figures={
            "steps": figures.steps_figure(metrics["error_deg"]),
            "history": history_figure(lengths, "°"),
            "people": figures.people_figure(people),
            "scatter": figures.scatter_figure(predictions),
            "curves": figures.curves_figure(curves),
            "uncertainty": figures.uncertainty_figure(predictions) if has_uncertainty else None,
            "ablation": {
                dataset: figures.ablation_figure(comparison, dataset)
                for dataset, comparison in comparisons.items()
            },
        },
    )


def _eye_pictures(
    network: GazeNetwork, store: Store, rows: Rows, *, with_quality: bool
) -> dict[str, object]:
    """Draw some of these eyes with the network's answers, and some in order of their quality."""
    return {
        "eyes": eyes_figure(network, store, rows),
        "ranked_eyes": quality_figure(network, store, rows) if with_quality else None,
    }


def _curves(params: Params) -> pl.DataFrame:
    """Return a row for each epoch of each training."""
    rows = []
    for training in layout.trainings(params.split.folds):
        for epoch in read_json(layout.network(training) / CARD)["curve"]:
            rows.append(epoch | {"training": layout.training_label(training)})
    return pl.DataFrame(rows, infer_schema_length=None)
