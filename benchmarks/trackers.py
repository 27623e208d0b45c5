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


def errors(study: RefinementJob, table: pl.DataFrame, outcome: Outcome) -> list[float]:
    """Before and after."""
    refined = with_points(table, "refined_", study.quantities, outcome)
    steps = {"before": "", "after": "refined_"}
    return list(mean_over_people(row_errors(refined, steps, study.quantities)).values())


def quadrant_ratios(study: RefinementJob, transform: PersonTransform) -> list[float]:
    """After over before, in each quadrant about a person's median truth. The others stay whole."""
    results = []
    for person in study.log.people:
        samples, table = study.log[person], study.table[study.log.rows_of(person)]
        past = samples.truth > np.nanmedian(samples.truth, 0)
        for quadrant in itertools.product([False, True], repeat=2):
            rows = np.flatnonzero((past == quadrant).all(1))
            refiner = study.refiner(person, Method(), online=False, transform=transform)
            results.append(errors(study, table[rows], refiner.refine(samples[rows], transform)))
    before, after = np.reshape(results, (-1, 4, 2)).mean(0).T
    return (after / before).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    transform = PersonTransform.load()
    for path in parser.parse_args().tables:
        study = RefinementJob(read_table(path))
        for name, online in itertools.product(("default", "paper"), (False, True)):
            outcome = study.refine(Method(name=name), online=online, transform=transform)
            before, after = errors(study, study.table, outcome)
            print(f"{path.name}, {name}{', online' * online}: {before:.2f} to {after:.2f}")
        ratios = ", ".join(f"{ratio:.3f}" for ratio in quadrant_ratios(study, transform))
        print(f"{path.name}, default, in each quadrant: {ratios} times the raw error")


if __name__ == "__main__":
    main()
