"""Predict a dataset's people without public labels, as the files that its leaderboard takes."""

from pathlib import Path

import polars as pl

from gazeline.datasets.catalogue import open_dataset, own_request
from gazeline.errors import GazelineError
from gazeline.inference.store import predict_rows
from gazeline.models import compute
from gazeline.models.bundle import load_model
from gazeline.pipeline.transform import with_both_methods
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.parquet import write_parquet


def run(params: Params, name: str) -> None:
    store, settings = Store(layout.SAMPLES), params.normalize
    dataset = open_dataset(name, Path(settings.path), own_request(settings))
    people = [person for person, role in store.roles.items() if role == "leaderboard"]
    if not people or dataset.write_leaderboard is None:
        raise GazelineError(f"{settings.path} has no leaderboard's people. Set leaderboards to [].")
    network = load_model(layout.network(layout.FINAL))[0].to(compute.set_up(params.compute))
    table = predict_rows(network, store, store.rows_of(people))
    scored = pl.read_parquet(layout.PREDICTIONS).drop("valid")
    table = with_both_methods(
        table, (scored, scored), store.source, params, layout.FINAL_TRANSFORM_FOLD
    )
    write_parquet(table, layout.leaderboard(name) / "predictions.parquet")
    dataset.write_leaderboard(table, layout.leaderboard(name))
