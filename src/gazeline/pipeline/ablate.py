"""Pretrain one model of the ablation, train it on each fold, and predict its test people."""

import polars as pl

from gazeline.files import read_json
from gazeline.inference.store import predict_rows
from gazeline.models.network import GazeNetwork
from gazeline.progress import say
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.columns import TO_SCREEN
from gazeline.storage.tables.parquet import write_parquet
from gazeline.tracking.live import live_curve
from gazeline.training.jobs import train


def run(params: Params, ablation_key: str) -> None:
    params = params.for_model(params.ablation[ablation_key])
    store = Store(layout.SAMPLES)
    _train(layout.PRETRAIN, params, ablation_key)
    tables = []
    for fold in read_json(layout.SPLIT):
        network = _train(fold, params, ablation_key)
        table = predict_rows(network, store, store.rows_of(read_roles(fold).test))
        tables.append(table.with_columns(fold=int(fold), synthetic=store.source.synthetic))
    predictions = pl.concat(tables).sort("person", maintain_order=True)
    write_parquet(predictions.drop(TO_SCREEN, strict=False), layout.ablation_table(ablation_key))


def _train(training: str, params: Params, ablation_key: str) -> GazeNetwork:
    say(f"  {layout.training_label(training)}")
    with live_curve(layout.training_label(training, ablation_key)) as report:
        return train(training, params, report, ablation_key, keep_checkpoint=True)
