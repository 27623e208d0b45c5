"""Gaze for a dataset folder."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.readers import open_dataset, store_samples
from gazeline.inference.store import predict_rows
from gazeline.models.bundle import load_model
from gazeline.progress import say
from gazeline.refinement.field import Field
from gazeline.refinement.validity import with_validity


def predict_dataset(folder: Path | str, model: Path | str, dataset: str) -> pl.DataFrame:
    """A gaze table with a row for each readable eye in `folder`, with its truth if it has any.

    `model` is a published model's folder, and `dataset` names the reader: columbia or table.
    """
    network, card = load_model(Path(model), needs=("training_data", "refinement"))
    trained_on, refinement = card["training_data"], card["refinement"]
    with tempfile.TemporaryDirectory() as scratch:
        store = store_samples(Path(scratch), *open_dataset(dataset, Path(folder)))
        if trained_on["synthetic"]:
            say("This model has seen only synthetic eyes. Expect large errors on real ones.")
        if trained_on["digest"] == store.digest:
            say("This model was trained on these very samples, so its error here flatters it.")
        table = predict_rows(network, store, np.arange(len(store)))
    field = Field(**refinement["reference"]["field"])
    return with_validity(
        table, field, refinement["validity_sigmas"], refinement["field_margin_deg"]
    )
