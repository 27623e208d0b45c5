"""A fold's initial predictions, for its test people and the validation people who guide SC."""

import polars as pl

from gazeline.inference.store import predict_rows
from gazeline.models import compute
from gazeline.models.bundle import load_model
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.storage.split import read_roles
from gazeline.storage.store import Store
from gazeline.storage.tables import write_table


def run(params: Params, fold: str) -> None:
    store, roles = Store(layout.SAMPLES), read_roles(fold)
    network = load_model(layout.network(fold))[0].to(compute.set_up(params.compute))
    tables = [
        predict_rows(network, store, store.rows_of(people)).with_columns(is_test=is_test)
        for is_test, people in ((True, roles.test), (False, roles.validation))
    ]
    write_table(pl.concat(tables), layout.fold_table("predict", fold))
