"""Gaze for a dataset folder."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.build import build_store
from gazeline.datasets.catalogue import open_dataset
from gazeline.datasets.dataset import Request
from gazeline.inference.runtime import OnnxModel
from gazeline.inference.store import gaze_table
from gazeline.progress import say
from gazeline.refinement.default_method.correction import distrust
from gazeline.refinement.default_method.reference import model_reference
from gazeline.refinement.gaze_log import GazeLog
from gazeline.refinement.outcome import with_verdicts
from gazeline.storage.samples.sample import convention_caveat
from gazeline.storage.tables.columns import ANGLES, TO_SCREEN


def predict_dataset(
    folder: Path | str, model: Path | str, dataset: str, *, face_model: Path | None = None
) -> pl.DataFrame:
    """A gaze table with a row for each readable sample in `folder`, with its truth if it has any.

    `model` is a published or exported one, whose card says what to cut. `dataset` names the reader.
    """
    network = OnnxModel(model)
    trained_on, reference = (
        network.card["training_data"],
        model_reference(network.card, network.path),
    )
    request = Request(
        network.patch, convention=network.convention, for_training=False, face_model=face_model
    )
    found = open_dataset(dataset, Path(folder), request)
    with tempfile.TemporaryDirectory(prefix="gazeline-eyes-") as scratch:
        store = build_store(found, request, Path(scratch, "store"), Path(scratch, "shards"))
        if network.is_synthetic:
            say("This model has seen only synthetic eyes. Expect large errors on real ones.")
        if trained_on["digest"] == store.digest:
            say("This model was trained on these very samples, so its error here flatters it.")
        table = gaze_table(network.estimate, store, np.arange(len(store)))
        table = table.drop(TO_SCREEN, strict=False)
    if caveat := convention_caveat(network.convention, store.source):
        say(caveat)
        table = table.with_columns(caveat=pl.lit(caveat))
    reasons = distrust(GazeLog(table, ANGLES, None, by_screen=False).samples, reference)
    return with_verdicts(table, reasons, np.zeros_like(reasons))
