"""Score any gaze table that has truth, or compare two."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.evaluation.labels import INITIAL
from gazeline.evaluation.scores import (
    both_eyes_error,
    interval_95,
    mean_over_people,
    per_person,
    row_errors,
    scored_rows,
    screen_errors,
)
from gazeline.storage.tables.columns import ANGLES, FRAME, named, quantities_in, unit_of
from gazeline.storage.tables.logs import read_table

_TRUTH_TOLERANCE = 0.01  # lets through truth that was rounded on its way to a CSV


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
    return result | {"caveats": _caveats(table), "per_person": people.rows(named=True)}


def compare_tables(
    first: Path | str, second: Path | str, *, shared: bool = False
) -> dict[str, Any]:
    """The second table's error minus the first's, with a 95% bootstrap interval over people.

    The tables must score the same samples, unless `shared` asks for those that both have.
    """
    paths = (Path(first), Path(second))
    tables, quantities, steps = zip(*map(_open, paths), strict=True)
    if quantities[0] != quantities[1]:
        raise GazelineError(f"One of {first} and {second} is in degrees and the other in pixels.")
    common = {step: prefix for step, prefix in steps[0].items() if step in steps[1]}
    prefixes = ["true_", *common.values()]
    columns = [name for prefix in prefixes for name in named(prefix, quantities[0])]
    scored = [scored_rows(table).drop_nulls(columns).drop_nans(columns) for table in tables]
    paired = _shared_samples(paths, scored, named("true_", quantities[0]))
    if not shared and any(len(table) > len(paired[0]) for table in scored):
        raise GazelineError(
            f"{first} and {second} do not score the same samples: they have {len(scored[0])} and "
            f"{len(scored[1])}, and share {len(paired[0])}. Compare those with --shared."
        )

    people = [per_person(row_errors(table, common, quantities[0])) for table in paired]
    differences = {}
    for step in common:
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
        "tables": {
            place: {"people": table["person"].n_unique(), "samples": len(table)}
            for place, table in zip(("first", "second"), scored, strict=True)
        },
        f"error_{unit_of(quantities[0])}": differences,
        "caveats": sorted({caveat for table in tables for caveat in _caveats(table)}),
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


def _caveats(table: pl.DataFrame) -> list[str]:
    caveats = table.get_column("caveat", default=pl.Series([])).drop_nulls().unique().sort()
    return list(map(str, caveats))


def _shared_samples(
    paths: tuple[Path, Path], tables: list[pl.DataFrame], truth: list[str]
) -> list[pl.DataFrame]:
    """Each table's rows of the samples that both have, in the same order."""
    both = f"{paths[0]} and {paths[1]}"
    keys = [key for key in (*FRAME, "eye") if all(key in table.columns for table in tables)]
    tables = [table.with_columns(pl.col(keys).cast(pl.String)) for table in tables]
    # Rows with equal keys are paired in the order of their truth.
    first, second = (
        table.join(other, keys, "semi", nulls_equal=True).sort(*keys, *truth)
        for table, other in (tables, tables[::-1])
    )
    if first.is_empty():
        raise GazelineError(
            f"{both} share no sample with a prediction and its truth, going by {', '.join(keys)}."
        )
    if not first[keys].equals(second[keys]):
        raise GazelineError(
            f"{both} do not score the same samples, and {', '.join(keys)} cannot tell their rows "
            "apart. Give both an image or a time_s column, and an eye column for single eyes."
        )
    gaps = np.abs(first[truth].to_numpy() - second[truth].to_numpy()).max(axis=1)
    if len(changed := first.filter(gaps > _TRUTH_TOLERANCE)):
        raise GazelineError(
            f"{both} do not score the same samples with the same truth: it differs in "
            f"{len(changed)} of the {len(first)} that they share, first for the person "
            f"{changed['person'][0]!r}. Score both against one set of labels."
        )
    return [first, second]
