"""Add each step of the paper's method, and the default method, to one table for scoring.

Each step's points get columns under a prefix of their own. A dataset with screen geometry is
refined on the screen, and its angles are computed back from there.
"""

import polars as pl

from gazeline.refinement.job import RefinementJob
from gazeline.refinement.outcome import Outcome, with_points, with_verdicts
from gazeline.refinement.person_transform import AffineEstimator
from gazeline.refinement.refiner import Method
from gazeline.storage.tables.columns import TO_SCREEN
from gazeline.storage.tables.from_store import with_directions


def dataset_job(
    table: pl.DataFrame, reference: pl.DataFrame | None, *, cameras_apart: bool = False
) -> RefinementJob:
    """Prepare a dataset's predictions for refinement.

    With no `reference`, each person's is the table's other people. With `cameras_apart`, the
    sessions are cameras, and each of them is a history of its own.
    """
    if TO_SCREEN in table.columns:
        table = table.drop("^.*(pitch|yaw)_deg$")
    history = pl.concat_str("person", "session", separator="\n") if cameras_apart else None
    return RefinementJob(table, reference, history=history)


def with_self_calibration(
    table: pl.DataFrame, job: RefinementJob, validity_sigmas: float | None
) -> pl.DataFrame:
    """Add SC alone as `sc_…`, and SC with VM as `sc_vm_…`, to a table with the job's rows."""
    for prefix, sigmas in (("sc_", None), ("sc_vm_", validity_sigmas)):
        outcome = job.refine(Method(name="paper", validity_sigmas=sigmas))
        table = _with_step(table, prefix, job, outcome)
    return table


def with_method(
    table: pl.DataFrame, job: RefinementJob, method: Method, transform: AffineEstimator | None
) -> pl.DataFrame:
    """Add a whole method, as `pt_…` for the paper's or `refined_…` for the default.

    Its online form is added as `pt_online_…` or `refined_online_…`. The columns `valid` and
    `note` are set from the offline form.
    """
    prefix = "pt_" if method.name == "paper" else "refined_"
    online = job.refine(method, online=True, transform=transform)
    table = _with_step(table, f"{prefix}online_", job, online)
    offline = job.refine(method, transform=transform)
    table = _with_step(table, prefix, job, offline)
    return with_verdicts(table.drop("note", strict=False), offline.distrust, offline.hold)


def _with_step(
    table: pl.DataFrame, prefix: str, job: RefinementJob, outcome: Outcome
) -> pl.DataFrame:
    return with_directions(with_points(table, prefix, job.quantities, outcome), prefix)
