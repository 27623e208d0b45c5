"""One model of the ablation: its pretraining, its folds, and its out-of-fold predictions."""

import polars as pl

from gazeline.files import read_json
from gazeline.inference.store import predict_rows
from gazeline.models.network import GazeNetwork
from gazeline.progress import say
from gazeline.storage import layout
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.store import Store
from gazeline.storage.settings import Params
from gazeline.storage.tables.columns import TO_SCREEN
from gazeline.storage.tables.parquet import write_parquet
from gazeline.tracking.live import live_curve
from gazeline.training.jobs import train


def run(params: Params, ablation_key: str) -> None:
    def trained(training: str) -> GazeNetwork:
        say(f"  {layout.training_label(training)}")
        with live_curve(layout.training_label(training, ablation_key)) as report:
            return train(training, params, report, ablation_key, keep_checkpoint=True)

    store = Store(layout.SAMPLES)
    trained(layout.PRETRAIN)
    table = pl.concat(
        predict_rows(trained(fold), store, store.rows_of(read_roles(fold).test)).with_columns(
            fold=int(fold), synthetic=store.source.synthetic
        )
        for fold in read_json(layout.SPLIT)
    )
    write_parquet(
        table.sort("person", maintain_order=True).drop(TO_SCREEN, strict=False),
        layout.ablation_table(ablation_key),
    )
