"""Gaze for the eyes in a sample store."""

import polars as pl

from gazeline.models.estimate import estimate
from gazeline.models.network import GazeNetwork
from gazeline.storage.store import Rows, Store
from gazeline.storage.tables import table_of, with_angles, with_screen_points


def predict_rows(network: GazeNetwork, store: Store, rows: Rows) -> pl.DataFrame:
    """A gaze table with one row for each of `rows`, truth included."""
    estimates = estimate(network, store, rows)
    table = with_screen_points(with_angles(table_of(store, rows), "", estimates.gaze_deg), "")
    return with_angles(table, "sigma_", estimates.sigma_deg).with_columns(quality=estimates.quality)
