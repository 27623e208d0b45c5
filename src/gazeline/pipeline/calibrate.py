"""The Validity Module and Self-Calibration on a fold's people, from the others' truth."""

import polars as pl

from gazeline.refinement.steps import with_self_calibration
from gazeline.refinement.study import Study
from gazeline.storage import layout
from gazeline.storage.columns import named
from gazeline.storage.settings import Params
from gazeline.storage.split import read_roles
from gazeline.storage.store import Store
from gazeline.storage.tables import table_of, write_table


def run(params: Params, fold: str) -> None:
    table, known = pl.read_parquet(layout.fold_table("predict", fold)), known_truth(fold)
    table = with_self_calibration(table, Study(table, known), params.calibrate.validity_sigmas)
    mean_deg = known.select(named("true_")).drop_nulls().to_numpy().mean(0)
    table = table.with_columns(**dict(zip(named("mean_"), mean_deg.tolist(), strict=True)))
    write_table(table, layout.fold_table("calibrate", fold))


def known_truth(fold: str) -> pl.DataFrame:
    """Of everyone outside the fold."""
    store = Store(layout.SAMPLES)
    return table_of(store, store.rows_of(read_roles(fold).known))
