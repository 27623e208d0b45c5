"""This module makes the gaze table of the samples in a sample store."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from gazeline.models.estimates import Runtime, estimate_store
from gazeline.storage.samples.rows import Rows
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.from_store import table_of, with_angles, with_screen_points

if TYPE_CHECKING:
    from gazeline.models.network import GazeNetwork


def predict_rows(network: GazeNetwork, store: Store, rows: Rows) -> pl.DataFrame:
    """Return the gaze table that a torch network gives for `rows` of a store."""
    # This is imported late, so that `gaze_table` serves an ONNX file without torch.
    from gazeline.models.prediction import estimate_patches  # noqa: PLC0415

    return gaze_table(partial(estimate_patches, network), store, rows)


def gaze_table(runtime: Runtime, store: Store, rows: Rows) -> pl.DataFrame:
    """Return a table with the prediction, its sigma and any truth for each of `rows`."""
    estimates = estimate_store(runtime, store, rows)
    table = with_angles(table_of(store, rows), "", estimates.gaze_deg)
    table = with_screen_points(table, "")
    table = with_angles(table, "sigma_", estimates.sigma_deg)
    return table.with_columns(quality=estimates.quality)
