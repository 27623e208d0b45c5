"""Initial predictions: a fold's, or the pretrained network's for everyone."""

import polars as pl

from gazeline.inference.store import predict_rows
from gazeline.models import compute
from gazeline.models.bundle import load_model
from gazeline.storage import layout
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.store import Store, subsample
from gazeline.storage.settings import Params
from gazeline.storage.tables.parquet import write_parquet

_MAX_PRETRAINED = 50_000


def run(params: Params, training: str) -> None:
    store = Store(layout.SAMPLES)
    network = load_model(layout.network(training))[0].to(compute.set_up(params.compute))
    if training == layout.PRETRAIN:
        # A network that had no pretraining has nothing to show, but DVC needs the file.
        rows = store.labelled(store.rows_of(store.roles))
        table = predict_rows(
            network, store, subsample(rows, _MAX_PRETRAINED if network.uses_synthetic else 1)
        )
    else:
        roles = read_roles(training)  # the validation people guide the refinement
        table = pl.concat(
            predict_rows(network, store, store.rows_of(people)).with_columns(is_test=is_test)
            for is_test, people in ((True, roles.test), (False, roles.validation))
        )
    write_parquet(table, layout.fold_table("predict", training))
