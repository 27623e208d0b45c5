"""Score refinement on gaze tables with truth: whole, and with each person cut to a quadrant."""

import argparse
import itertools
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.evaluation.scores import mean_over_people, row_errors
from gazeline.refinement.job import RefinementJob
from gazeline.refinement.outcome import Outcome, with_points
from gazeline.refinement.refiner import Method
from gazeline.refinement.transform_network import PersonTransform
from gazeline.storage.tables.logs import read_table


def errors(job: RefinementJob, table: pl.DataFrame, outcome: Outcome) -> list[float]:
    """Return the mean error before and after refinement."""
    refined = with_points(table, "refined_", job.quantities, outcome)
    steps = {"before": "", "after": "refined_"}
    return list(mean_over_people(row_errors(refined, steps, job.quantities)).values())


def quadrant_ratios(job: RefinementJob, transform: PersonTransform) -> list[float]:
    """Return the error after over the error before, with a person cut to each quadrant in turn.

    The quadrants meet at the person's median truth. The other people stay whole.
    """
    results = []
    for person in job.log.people:
        samples, table = job.log[person], job.table[job.log.rows_of(person)]
        is_above = samples.truth > np.nanmedian(samples.truth, 0)
        for quadrant in itertools.product([False, True], repeat=2):
            rows = np.flatnonzero((is_above == quadrant).all(1))
            refiner = job.refiner(person, Method(), online=False, transform=transform)
            results.append(errors(job, table[rows], refiner.refine(samples[rows], transform)))
    before, after = np.reshape(results, (-1, 4, 2)).mean(0).T
    return (after / before).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    transform = PersonTransform.load()
    for path in parser.parse_args().tables:
        job = RefinementJob(read_table(path))
        for name, online in itertools.product(("default", "paper"), (False, True)):
            outcome = job.refine(Method(name=name), online=online, transform=transform)
            before, after = errors(job, job.table, outcome)
            label = f"{name}, online" if online else name
            print(f"{path.name}, {label}: {before:.2f} to {after:.2f}")
        ratios = ", ".join(f"{ratio:.3f}" for ratio in quadrant_ratios(job, transform))
        print(f"{path.name}, default, in each quadrant: {ratios} times the raw error")


if __name__ == "__main__":
    main()
