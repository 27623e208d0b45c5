"""`predict_dataset` runs a model on the samples of a dataset's folder."""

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
from gazeline.refinement.gaze_log import GazeLog
from gazeline.refinement.migration import model_reference
from gazeline.refinement.outcome import Reason, first_reason, unusable, with_verdicts
from gazeline.storage.samples.sample import convention_caveat
from gazeline.storage.scratch import scratch_for_eyes
from gazeline.storage.tables.columns import ANGLES, TO_SCREEN


def predict_dataset(
    folder: Path | str, model: Path | str | None, dataset: str, *, face_model: Path | None = None
) -> pl.DataFrame:
    """Return a model's predictions for every readable sample of a dataset.

    The patches are cut as the model's card says. Even the demo's model is accepted, so that its
    error on real eyes can be measured.

    Args:
        folder: The dataset's folder.
        model: A published model's folder, an exported `.onnx` file, or a URI in the current
            workspace's registry, such as `models:/gazeline@champion`. None, or the name `shipped`,
            is the model that ships with gazeline.
        dataset: The name of the reader for the folder, such as `columbia`, `mpiigaze` or `table`.
        face_model: The path of `face_landmarker.task`, for a dataset that lists no eye corners.
            By default it is the file that `GAZELINE_FACE_MODEL` names, or else it is downloaded.

    Returns:
        A gaze table with a row for each sample, and its truth if the dataset has any. Doubtful
        rows are flagged in `valid` and `note`, and no row is refined.

    Raises:
        GazelineError: The model is missing or damaged, the reader is unknown, or the folder does
            not have that reader's layout.

    Example:
        Measure a model's error on another dataset::

            import gazeline

            table = gazeline.predict_dataset("MPIIGaze", "outputs/model", "mpiigaze")
            table.write_parquet("mpiigaze.parquet")
            print(gazeline.evaluate_table("mpiigaze.parquet")["error_deg"])
    """
    network = OnnxModel(model)
    reference = model_reference(network.card, network.path)
    request = Request(
        network.patch, convention=network.convention, for_training=False, face_model=face_model
    )
    opened = open_dataset(dataset, Path(folder), request)
    with scratch_for_eyes() as scratch:
        store = build_store(opened, request, Path(scratch, "store"), Path(scratch, "shards"))
        if network.is_synthetic:
            say("This model was tested on only synthetic eyes. Expect large errors on real ones.")
        if network.card["training_data"].get("digest") == store.digest:
            say("This model was trained on these very samples, so its error here flatters it.")
        table = gaze_table(network.estimate, store, np.arange(len(store)))
        table = table.drop(TO_SCREEN, strict=False)
    if caveat := convention_caveat(network.convention, store.source):
        say(caveat)
        table = table.with_columns(caveat=pl.lit(caveat))
    samples = GazeLog(table, ANGLES, None, by_screen=False).samples
    if reference is None:
        is_unsure = np.hypot(*samples.sigma.T) > network.max_sigma_deg
        reasons = first_reason(*unusable(samples), (is_unsure, Reason.UNSURE))
    else:
        reasons = distrust(samples, reference)
    return with_verdicts(table, reasons, np.zeros_like(reasons))
