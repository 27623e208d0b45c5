"""Test the final model on another dataset, with a transform that was trained on this one."""

from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.build import build_store
from gazeline.datasets.catalogue import open_dataset, other_request
from gazeline.errors import GazelineError
from gazeline.evaluation.labels import INITIAL, PREFIXES
from gazeline.evaluation.scores import step_errors
from gazeline.files import write_json
from gazeline.inference.store import predict_rows
from gazeline.models import compute
from gazeline.models.bundle import load_model
from gazeline.models.start import Start
from gazeline.pipeline.transform import with_both_methods
from gazeline.refinement.side_by_side import dataset_job, with_self_calibration
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.people import forgotten_people
from gazeline.storage.samples.sample import convention_caveat
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.parquet import write_parquet

_USES_TARGET_LABELS = (
    "Only the initial error is purely cross-dataset: refinement used the labels of the target "
    "dataset's other people."
)


def run(params: Params, key: str) -> None:
    other, convention = params.test_on[key], Store(layout.SAMPLES).source.label_convention
    request = other_request(params.normalize, convention, for_training=False)
    dataset = open_dataset(other.dataset, Path(other.path), request).without(
        forgotten_people(key=key)
    )
    store = build_store(dataset, request, layout.test_on(key), layout.other_shards("test_on", key))
    if not store.labelled_people:
        raise GazelineError(f"{other.path} has no labels to test on. Use `gazeline predict`.")
    network, card = load_model(layout.network(layout.FINAL))
    if "start" in card:
        Start(**card["start"]).refuse_seen(store.roles)
    network.to(compute.set_up(params.compute))
    table = predict_rows(network, store, store.labelled(np.arange(len(store))))

    # People look elsewhere in another set-up, so each one's reference is that dataset's others.
    job = dataset_job(table, None, cameras_apart=store.source.cameras_apart)
    table = with_self_calibration(table, job, params.calibrate.validity_sigmas)
    table = with_both_methods(
        table, (None, None), store.source, params, layout.FINAL_TRANSFORM_FOLD
    )
    steps = {step: PREFIXES[step] for step in PREFIXES if step != "predict_mean"}
    is_refined = len(store.labelled_people) > 1
    scores = step_errors(table, steps if is_refined else INITIAL)
    caveats = {
        "caveat": convention_caveat(convention, store.source),
        "refinement_caveat": _USES_TARGET_LABELS if is_refined else None,
    }
    if text := " ".join(filter(None, caveats.values())):
        table = table.with_columns(caveat=pl.lit(text))
    write_parquet(table, layout.cross_table(key))
    facts = {"dataset": other.dataset, "credit": store.source.credit}
    write_json(layout.cross_scores(key), facts | caveats | scores)
