"""The paper's steps and the default method side by side, each under its own prefix.

A dataset's table that has screen geometry is refined on the screen, and gets its angles from there.
"""

import polars as pl

from gazeline.refinement.job import RefinementJob
from gazeline.refinement.outcome import Outcome, with_points, with_verdicts
from gazeline.refinement.refiner import Method
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.tables.columns import TO_SCREEN
from gazeline.storage.tables.from_store import with_directions


def dataset_job(
    table: pl.DataFrame, reference: pl.DataFrame | None, *, cameras_apart: bool = False
) -> RefinementJob:
    """With no `reference`, the table's other people are each one's."""
    if TO_SCREEN in table.columns:
        table = table.drop("^.*(pitch|yaw)_deg$")
    if not cameras_apart:
        return RefinementJob(table, reference)
    return RefinementJob(
        table, reference, history=pl.concat_str("person", "session", separator="\n")
    )


def with_self_calibration(table: pl.DataFrame, study: RefinementJob, sigmas: float) -> pl.DataFrame:
    """Add `sc_…` and `sc_vm_…` to a table with the rows of `study`."""
    for prefix, used in (("sc_", None), ("sc_vm_", sigmas)):
        table = _with(
            table, prefix, study, study.refine(Method(name="paper", validity_sigmas=used))
        )
    return table


def with_method(
    table: pl.DataFrame, study: RefinementJob, method: Method, transform: PersonTransform
) -> pl.DataFrame:
    """Add the whole method: `pt_…` or `refined_…`, the same with `online_`, and its verdicts."""
    prefix = "pt_" if method.name == "paper" else "refined_"
    for name, online in ((f"{prefix}online_", True), (prefix, False)):
        outcome = study.refine(method, online=online, transform=transform)
        table = _with(table, name, study, outcome)
    return with_verdicts(table.drop("note", strict=False), outcome.distrust, outcome.hold)


def _with(table: pl.DataFrame, prefix: str, study: RefinementJob, outcome: Outcome) -> pl.DataFrame:
    return with_directions(with_points(table, prefix, study.quantities, outcome), prefix)
