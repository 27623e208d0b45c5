"""The person transform, and the default method, on a fold's test people."""

import polars as pl
import torch

from gazeline.pipeline.calibrate import known_truth
from gazeline.refinement.person_transform import PersonTransform
from gazeline.refinement.refiner import Method
from gazeline.refinement.steps import in_time_order, with_method
from gazeline.refinement.study import Study
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.storage.tables import write_table


def run(params: Params, fold: str) -> None:
    torch.set_num_threads(params.compute.threads)
    table = pl.read_parquet(layout.fold_table("calibrate", fold)).with_row_index()
    test, validation = in_time_order(table.filter("is_test")), table.remove("is_test")
    transform = PersonTransform.load(layout.person_transform(fold))

    paper = Method(name="paper", validity_sigmas=params.calibrate.validity_sigmas)
    default = Method(min_history=params.transform.min_history, min_gain=params.transform.min_gain)
    result = with_method(test, Study(test, known_truth(fold)), paper, transform)
    result = with_method(result, Study(test, validation), default, transform)
    write_table(result.sort("index").drop("index", "is_test"), layout.fold_table("transform", fold))
