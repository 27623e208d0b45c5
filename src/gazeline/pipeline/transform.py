"""The person transform on a fold's test people."""

import polars as pl
import torch

from gazeline.refinement.guard import transform_if_it_helps
from gazeline.refinement.person_transform import PersonTransform, transformed_deg
from gazeline.storage import layout
from gazeline.storage.settings import Params
from gazeline.storage.tables import with_angles, write_table


def run(params: Params, fold: str) -> None:
    torch.set_num_threads(params.compute.threads)
    table = pl.read_parquet(layout.fold_table("calibrate", fold))
    test, validation = table.filter("is_test"), table.remove("is_test")
    transform = PersonTransform.load(layout.person_transform(fold))

    test = with_angles(test, "pt_", transformed_deg(test, "sc_vm_", transform))
    test = transform_if_it_helps(test, validation, transform, params.transform.min_gain)
    write_table(test.drop("is_test", "corrected"), layout.fold_table("transform", fold))
