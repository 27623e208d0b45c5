"""Score any gaze table that has truth, or compare two. This is what `gazeline evaluate` calls."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.evaluation.labels import BEFORE_AND_AFTER, INITIAL
from gazeline.evaluation.scores import (
    both_eyes_error,
    interval_95,
    mean_over_people,
    per_person,
    row_errors,
    scored_rows,
    screen_errors,
)
from gazeline.storage.tables.columns import ANGLES, FRAME, Quantities, named, quantities_in, unit_of
from gazeline.storage.tables.logs import read_table, read_table_as_given
from gazeline.storage.tables.lost import count_lost, without_placeholders

_TRUTH_TOLERANCE = 0.01  # lets through truth that was rounded on its way to a CSV


def evaluate_table(path: Path | str) -> dict[str, Any]:
    """Score a gaze table against its truth, before and after refinement.

    Every person counts equally. Untrusted rows are scored, and calibration rows are not.

    Args:
        path: A table with `person`, predictions and `true_…` columns, in degrees or in pixels.

    Returns:
        A dictionary. `error_deg` or `error_px` has the mean error at the step `initial`, and at
        `refined` if the table has such columns. `per_person` has the same for each person. There
        are also `people`, `samples`, `unscored_rows`, `synthetic` and `caveats`, and for angles
        `both_eyes_error_deg` and `screen`, which are None if the table cannot give them.
        `lost_samples` counts the rows without gaze, and `gaze_placeholders` and
        `truth_placeholders` those whose numbers stood for a lost value or were impossible.

    Raises:
        GazelineError: The file cannot be read, or no row has both a prediction and its truth.

    Example:
        See what refinement gained:

            errors = gazeline.evaluate_table("refined.csv")["error_deg"]
            print(errors["initial"], errors["refined"])
    """
    as_given = read_table_as_given(Path(path))
    table, quantities, steps = _with_steps(without_placeholders(as_given), Path(path))
    errors = row_errors(table, steps, quantities)
    if errors.is_empty():
        raise GazelineError(f"{path} has no row with both a prediction and its truth.")
    people = per_person(errors)
    result = {
        "synthetic": _is_synthetic(table),
        "people": len(people),
        "samples": len(errors),
        "unscored_rows": len(table) - len(errors),
        **count_lost(as_given, table, quantities),
        f"error_{unit_of(quantities)}": mean_over_people(errors),
    }
    if quantities == ANGLES:
        result["both_eyes_error_deg"] = both_eyes_error(table, steps)
        result["screen"] = screen_errors(table, steps)
    return result | {"caveats": _caveats(table), "per_person": people.rows(named=True)}


def compare_tables(
    first: Path | str, second: Path | str, *, shared: bool = False
) -> dict[str, Any]:
    """Compare two tables' errors on the same samples, paired by person.

    Rows are matched by `person`, `session`, `image`, `time_s` and `eye`, as far as both have them.

    Args:
        first: A table as for `evaluate_table`.
        second: Another table, in the same units and with the same truth.
        shared: Whether to compare on the samples that both have, if they are not all the same.

    Returns:
        A dictionary. For each step that both tables have, `error_deg` or `error_px` has the mean
        errors `first` and `second`, the `difference` (second less first), and its `interval_95`
        from a bootstrap over people. `people` and `samples` count what was paired, and `tables`
        what each table has. There are also `synthetic` and `caveats`.

    Raises:
        GazelineError: The tables differ in their units, in their truth or, without `shared`, in
            their samples.

    Example:
        See whether a new model is better by more than chance:

            result = gazeline.compare_tables("old.parquet", "new.parquet")
            low, high = result["error_deg"]["initial"]["interval_95"]
    """
    first_table, quantities, first_steps = _open(Path(first))
    second_table, second_quantities, second_steps = _open(Path(second))
    if quantities != second_quantities:
        raise GazelineError(f"One of {first} and {second} is in degrees and the other in pixels.")
    steps = {step: prefix for step, prefix in first_steps.items() if step in second_steps}

    first_rows = _complete_rows(first_table, steps, quantities)
    second_rows = _complete_rows(second_table, steps, quantities)
    both = f"{first} and {second}"
    first_paired, second_paired = _pair(first_rows, second_rows, named("true_", quantities), both)
    if not shared and max(len(first_rows), len(second_rows)) > len(first_paired):
        raise GazelineError(
            f"{both} do not score the same samples: they have {len(first_rows)} and "
            f"{len(second_rows)}, and share {len(first_paired)}. Compare those with --shared."
        )

    first_people = per_person(row_errors(first_paired, steps, quantities))
    second_people = per_person(row_errors(second_paired, steps, quantities))
    differences = {}
    for step in steps:
        before, after = first_people[step].to_numpy(), second_people[step].to_numpy()
        differences[step] = {
            "first": before.mean(),
            "second": after.mean(),
            "difference": (after - before).mean(),
            "interval_95": interval_95(after - before),
        }
    return {
        "synthetic": _is_synthetic(first_table),
        "people": len(first_people),
        "samples": first_people["samples"].sum(),
        "tables": {
            place: {"people": rows["person"].n_unique(), "samples": len(rows)}
            for place, rows in (("first", first_rows), ("second", second_rows))
        },
        f"error_{unit_of(quantities)}": differences,
        "caveats": sorted({*_caveats(first_table), *_caveats(second_table)}),
    }


def _open(path: Path) -> tuple[pl.DataFrame, Quantities, dict[str, str]]:
    """Read a table, and find the columns and the steps that can be scored."""
    return _with_steps(read_table(path), path)


def _with_steps(table: pl.DataFrame, path: Path) -> tuple[pl.DataFrame, Quantities, dict[str, str]]:
    for steps in (BEFORE_AND_AFTER, INITIAL):
        if found := quantities_in(table.columns, "true_", *steps.values()):
            return table, found[0], steps
    raise GazelineError(
        f"{path} needs the columns pitch_deg, yaw_deg, true_pitch_deg and true_yaw_deg, or "
        f"x_px, y_px, true_x_px and true_y_px. It has: {', '.join(table.columns)}."
    )


def _is_synthetic(table: pl.DataFrame) -> bool:
    if "synthetic" not in table.columns:
        return False
    return bool((table["synthetic"].cast(pl.String).str.to_lowercase() == "true").any())


def _caveats(table: pl.DataFrame) -> list[str]:
    if "caveat" not in table.columns:
        return []
    return [str(caveat) for caveat in table["caveat"].drop_nulls().unique().sort()]


def _complete_rows(
    table: pl.DataFrame, steps: dict[str, str], quantities: Quantities
) -> pl.DataFrame:
    """Return the scored rows that have truth, and a value at every step."""
    columns = named("true_", quantities)
    for prefix in steps.values():
        columns += named(prefix, quantities)
    return scored_rows(table).drop_nulls(columns).drop_nans(columns)


def _pair(
    first: pl.DataFrame, second: pl.DataFrame, truth: list[str], both: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return each table's rows of the samples that both have, in the same order.

    `truth` names the columns of the truth, and `both` names the two files in messages.
    """
    keys = [key for key in (*FRAME, "eye") if key in first.columns and key in second.columns]
    first = first.with_columns(pl.col(keys).cast(pl.String))
    second = second.with_columns(pl.col(keys).cast(pl.String))
    # Rows with equal keys are paired in the order of their truth.
    first = first.join(second, keys, "semi", nulls_equal=True).sort(*keys, *truth)
    second = second.join(first, keys, "semi", nulls_equal=True).sort(*keys, *truth)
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
    changed = first.filter(gaps > _TRUTH_TOLERANCE)
    if not changed.is_empty():
        raise GazelineError(
            f"{both} do not score the same samples with the same truth: it differs in "
            f"{len(changed)} of the {len(first)} that they share, first for the person "
            f"{changed['person'][0]!r}. Score both against one set of labels."
        )
    return first, second
