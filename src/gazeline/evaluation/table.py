"""Score any gaze table that has truth, or compare two."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.evaluation.scores import (
    both_eyes_error,
    interval_95,
    mean_over_people,
    per_person,
    row_errors,
    scored_rows,
    screen_errors,
)
from gazeline.evaluation.steps import INITIAL
from gazeline.storage.columns import ANGLES, FRAME, named, quantities_in, unit_of
from gazeline.storage.logs import read_table


def evaluate_table(path: Path | str) -> dict[str, Any]:
    """Errors overall and for each person, before and after refinement, in degrees or pixels."""
    table, quantities, steps = _open(Path(path))
    errors = _errors(Path(path), table, steps, quantities)
    people = per_person(errors)
    result = {
        "synthetic": _is_synthetic(table),
        "people": len(people),
        "samples": len(errors),
        "unscored_rows": len(table) - len(errors),
        f"error_{unit_of(quantities)}": mean_over_people(errors),
    }
    if quantities == ANGLES:
        result["both_eyes_error_deg"] = both_eyes_error(table, steps)
        result["screen"] = screen_errors(table, steps)
    caveats = table.get_column("caveat", default=pl.Series([])).drop_nulls().unique().sort()
    return result | {"caveats": list(map(str, caveats)), "per_person": people.rows(named=True)}


def compare_tables(first: Path | str, second: Path | str) -> dict[str, Any]:
    """The second table's error minus the first's, with a 95% bootstrap interval over people."""
    paths = (Path(first), Path(second))
    tables, quantities, steps = zip(*map(_open, paths), strict=True)
    if quantities[0] != quantities[1]:
        raise GazelineError(f"One of {first} and {second} is in degrees and the other in pixels.")
    shared = {step: prefix for step, prefix in steps[0].items() if step in steps[1]}
    _require_same_samples(paths, tables, shared, quantities[0])

    people = [
        per_person(_errors(path, table, shared, quantities[0]))
        for path, table in zip(paths, tables, strict=True)
    ]
    differences = {}
    for step in shared:
        before, after = (errors[step].to_numpy() for errors in people)
        differences[step] = {
            "first": before.mean(),
            "second": after.mean(),
            "difference": (after - before).mean(),
            "interval_95": interval_95(after - before),
        }
    return {
        "synthetic": _is_synthetic(tables[0]),
        "people": len(people[0]),
        "samples": people[0]["samples"].sum(),
        f"error_{unit_of(quantities[0])}": differences,
    }


def _open(path: Path) -> tuple[pl.DataFrame, tuple[str, str], dict[str, str]]:
    table = read_table(path)
    refined = quantities_in(table.columns, "", "true_", "refined_")
    for quantities in refined or quantities_in(table.columns, "", "true_"):
        return table, quantities, INITIAL | ({"refined": "refined_"} if refined else {})
    raise GazelineError(
        f"{path} needs the columns pitch_deg, yaw_deg, true_pitch_deg and true_yaw_deg, or "
        f"x_px, y_px, true_x_px and true_y_px. It has: {', '.join(table.columns)}."
    )


def _errors(
    path: Path, table: pl.DataFrame, steps: dict[str, str], quantities: tuple[str, str]
) -> pl.DataFrame:
    errors = row_errors(table, steps, quantities)
    if errors.is_empty():
        raise GazelineError(f"{path} has no row with both a prediction and its truth.")
    return errors


def _is_synthetic(table: pl.DataFrame) -> bool:
    if "synthetic" not in table.columns:
        return False
    return bool((table["synthetic"].cast(pl.String).str.to_lowercase() == "true").any())


def _require_same_samples(
    paths: tuple[Path, Path],
    tables: tuple[pl.DataFrame, ...],
    steps: dict[str, str],
    quantities: tuple[str, str],
) -> None:
    truth = named("true_", quantities)
    scored = [name for prefix in ["true_", *steps.values()] for name in named(prefix, quantities)]
    keys = [key for key in (*FRAME, "eye") if all(key in table.columns for table in tables)]
    first, second = (
        scored_rows(table)
        .drop_nulls(scored)
        .select(pl.col(keys).cast(pl.String), *truth)
        .sort(pl.all())
        for table in tables
    )
    # The tolerance lets through truth that was rounded on its way to a CSV.
    if not first[keys].equals(second[keys]) or not np.allclose(
        first[truth], second[truth], atol=0.01
    ):
        raise GazelineError(
            f"{paths[0]} and {paths[1]} do not score the same samples with the same truth "
            f"({len(first)} and {len(second)} rows), so they cannot be paired."
        )
