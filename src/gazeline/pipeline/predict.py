"""Make the initial predictions: a fold's, or the pretrained network's for everyone."""

import polars as pl

from gazeline.inference.store import predict_rows
from gazeline.models import compute
from gazeline.models.bundle import load_model
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.rows import subsample
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.parquet import write_parquet

_MAX_PRETRAINED = 50_000  # rows; they give only one figure, which more would not sharpen


def run(params: Params, training: str) -> None:
    store = Store(layout.SAMPLES)
    network = load_model(layout.network(training))[0].to(compute.set_up(params.compute))
    if training == layout.PRETRAIN:
        rows = store.labelled(store.rows_of(store.roles))
        # A network that had no pretraining has nothing to show, but DVC needs the file.
        count = _MAX_PRETRAINED if network.uses_synthetic else 1
        table = predict_rows(network, store, subsample(rows, count))
    else:
        roles = read_roles(training)
        test = predict_rows(network, store, store.rows_of(roles.test))
        # The validation people are the reference for refinement.
        validation = predict_rows(network, store, store.rows_of(roles.validation))
        table = pl.concat([test.with_columns(is_test=True), validation.with_columns(is_test=False)])
    write_parquet(table, layout.fold_table("predict", training))
