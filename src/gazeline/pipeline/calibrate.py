"""Apply the Validity Module and Self-Calibration to a fold's predictions.

The reference is the truth of the fold's training and validation people, never of its test people.
"""

import polars as pl

from gazeline.refinement.side_by_side import dataset_job, with_self_calibration
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.columns import named
from gazeline.storage.tables.from_store import truth_of, with_screen_points
from gazeline.storage.tables.parquet import write_parquet


def run(params: Params, fold: str) -> None:
    store, table = Store(layout.SAMPLES), pl.read_parquet(layout.fold_table("predict", fold))
    known = truth_of(store, read_roles(fold).known)
    job = dataset_job(table, known, cameras_apart=store.source.cameras_apart)
    table = with_self_calibration(table, job, params.calibrate.validity_sigmas)
    # The trivial predictor, which any model must beat, always answers the mean direction.
    pitch_deg, yaw_deg = known.select(named("true_")).to_numpy().mean(0).tolist()
    table = table.with_columns(mean_pitch_deg=pitch_deg, mean_yaw_deg=yaw_deg)
    write_parquet(with_screen_points(table, "mean_"), layout.fold_table("calibrate", fold))
