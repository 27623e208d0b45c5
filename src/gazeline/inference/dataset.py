"""Gaze for a dataset folder."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.readers import open_dataset, store_samples
from gazeline.inference.store import predict_rows
from gazeline.models.bundle import load_model
from gazeline.progress import say
from gazeline.refinement.columns import with_verdicts
from gazeline.refinement.default import distrust
from gazeline.refinement.samples import Log
from gazeline.refinement.sources import model_reference
from gazeline.storage.columns import ANGLES


def predict_dataset(folder: Path | str, model: Path | str, dataset: str) -> pl.DataFrame:
    """A gaze table with a row for each readable eye in `folder`, with its truth if it has any.

    `model` is a published model's folder, and `dataset` names the reader: columbia or table.
    """
    network, card = load_model(Path(model), needs=["training_data"])
    trained_on, reference = card["training_data"], model_reference(Path(model))
    with tempfile.TemporaryDirectory() as scratch:
        store = store_samples(Path(scratch), *open_dataset(dataset, Path(folder)))
        if trained_on["synthetic"]:
            say("This model has seen only synthetic eyes. Expect large errors on real ones.")
        if trained_on["digest"] == store.digest:
            say("This model was trained on these very samples, so its error here flatters it.")
        table = predict_rows(network, store, np.arange(len(store)))
    reasons = distrust(Log(table, ANGLES, None, by_screen=False).samples, reference)
    return with_verdicts(table, reasons, np.zeros_like(reasons))
