"""Gaze for the eyes in a sample store."""

from functools import partial

import polars as pl

from gazeline.models.estimates import Runtime, estimate_store
from gazeline.models.network import GazeNetwork
from gazeline.models.prediction import estimate_patches
from gazeline.storage.samples.store import Rows, Store
from gazeline.storage.tables.from_store import table_of, with_angles, with_screen_points


def predict_rows(network: GazeNetwork, store: Store, rows: Rows) -> pl.DataFrame:
    return gaze_table(partial(estimate_patches, network), store, rows)


def gaze_table(run: Runtime, store: Store, rows: Rows) -> pl.DataFrame:
    """One row for each of `rows`, truth included."""
    estimates = estimate_store(run, store, rows)
    table = with_screen_points(with_angles(table_of(store, rows), "", estimates.gaze_deg), "")
    return with_angles(table, "sigma_", estimates.sigma_deg).with_columns(quality=estimates.quality)
