"""Predict another dataset with each fold's network of every model in the ablation."""

import numpy as np
import polars as pl
from safetensors.torch import load_file

from gazeline.inference.store import predict_rows
from gazeline.models import compute
from gazeline.models.start import Start
from gazeline.progress import say
from gazeline.storage.card import WEIGHTS
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.rows import subsample
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.columns import TO_SCREEN
from gazeline.storage.tables.parquet import write_parquet
from gazeline.training.jobs import untrained_network

_MAX_ROWS = 50_000  # every network predicts them, and more would not sharpen a mean error


def run(params: Params, dataset_key: str) -> None:
    path = layout.ablation_cross_table(dataset_key)
    if not params.ablation:  # there is nothing to compare, but DVC needs the file
        write_parquet(pl.DataFrame(schema={"model": pl.String}), path)
        return
    store, device = Store(layout.test_on(dataset_key)), compute.set_up(params.compute)
    if params.model.starts_from_model:
        Start.read(layout.BACKBONE).refuse_seen(store.roles)
    rows = subsample(store.labelled(np.arange(len(store))), _MAX_ROWS)
    tables = []
    for key, model in params.compared_models.items():
        say(f"  {model.key}")
        network = untrained_network(params.for_model(model), key)[0].to(device)
        for fold in params.split.folds:
            network.load_state_dict(load_file(layout.network(str(fold), key) / WEIGHTS))
            table = predict_rows(network, store, rows).drop(TO_SCREEN, strict=False)
            tables.append(table.with_columns(model=pl.lit(model.key), fold=fold))
    write_parquet(pl.concat(tables).with_columns(synthetic=store.source.synthetic), path)
