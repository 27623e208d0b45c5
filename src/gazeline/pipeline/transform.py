"""Refine a fold's test people, by the paper's whole method and by the default method."""

import polars as pl
import torch

from gazeline.refinement.gaze_log import in_time_order
from gazeline.refinement.refiner import Method
from gazeline.refinement.side_by_side import dataset_job, with_method
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.sample import Source
from gazeline.storage.samples.store import Store
from gazeline.storage.tables.columns import TO_SCREEN
from gazeline.storage.tables.from_store import truth_of
from gazeline.storage.tables.parquet import write_parquet


def run(params: Params, fold: str) -> None:
    store, table = Store(layout.SAMPLES), pl.read_parquet(layout.fold_table("calibrate", fold))
    test, validation = table.filter("is_test").drop("is_test"), table.remove("is_test")
    roles = read_roles(fold)
    # The network has seen the training people, so they show only habits, and not its biases.
    habits_and_biases = pl.concat(
        [validation, truth_of(store, roles.train)], how="diagonal_relaxed"
    )
    references = truth_of(store, roles.known), habits_and_biases
    result = with_both_methods(test, references, store.source, params, fold)
    write_parquet(result, layout.fold_table("transform", fold))


def with_both_methods(
    table: pl.DataFrame,
    references: tuple[pl.DataFrame | None, pl.DataFrame | None],
    source: Source,
    params: Params,
    fold: str,
) -> pl.DataFrame:
    """Add both methods' columns to a table, with the transform that `fold` trained.

    `references` has a table for the paper's method and one for the default method. Where it has
    None, each person's reference is the other people of `table`.
    """
    torch.set_num_threads(params.compute.threads)
    transform = PersonTransform.load(layout.person_transform(fold))
    paper = Method(name="paper", validity_sigmas=params.calibrate.validity_sigmas)
    default = Method(min_history=params.transform.min_history, min_gain=params.transform.min_gain)

    ordered = in_time_order(table.with_row_index())
    result = ordered
    for method, reference in zip((paper, default), references, strict=True):
        apart = source.cameras_apart and method is paper  # the default method has sessions
        job = dataset_job(ordered, reference, cameras_apart=apart)
        result = with_method(result, job, method, transform)
    return result.sort("index").drop("index", TO_SCREEN, strict=False)
