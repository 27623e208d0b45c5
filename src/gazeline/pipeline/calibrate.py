"""The Validity Module and Self-Calibration, as published and as the default method has them."""

import polars as pl

from gazeline.refinement.self_calibration import self_calibrated
from gazeline.refinement.shrinkage import Reference, with_default_correction
from gazeline.refinement.validity import with_validity
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.storage.split import read_roles
from gazeline.storage.store import Store
from gazeline.storage.tables import named, table_of, write_table


def run(params: Params, fold: str) -> None:
    store, settings = Store(layout.SAMPLES), params.calibrate
    table = pl.read_parquet(layout.fold_table("predict", fold))
    known = table_of(store, store.rows_of(read_roles(fold).known))
    reference = Reference.fit(labelled=known, predicted=table.filter(~pl.col("is_test")))
    field = reference.field

    table = with_validity(table, field, settings.validity_sigmas, settings.field_margin_deg)
    table = with_default_correction(table, reference, settings).with_columns(
        *self_calibrated(field, pl.col("pitch_deg").is_not_null(), "sc_"),
        *self_calibrated(field, pl.col("valid"), "sc_vm_"),
        **dict(zip(named("mean_"), field.mean_deg, strict=True)),
    )
    write_table(table, layout.fold_table("calibrate", fold))
