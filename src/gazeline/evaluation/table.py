"""Score any gaze table, or compare two. This is what `gazeline evaluate` calls."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gazeline.errors import GazelineError
from gazeline.evaluation.labels import BEFORE_AND_AFTER, INITIAL
from gazeline.evaluation.pages.quality import write_quality_page
from gazeline.evaluation.parts import map_parts
from gazeline.evaluation.quality import measure_quality
from gazeline.evaluation.scores import (
    both_eyes_error,
    interval_95,
    mean_over_people,
    per_person,
    row_errors,
    scored_rows,
    screen_errors,
)
from gazeline.evaluation.viewing import Size, read_gaze, with_geometry
from gazeline.storage.outputs import check_report
from gazeline.storage.tables.columns import ANGLES, FRAME, Quantities, named, quantities_in, unit_of
from gazeline.storage.tables.logs import ColumnMap, read_table
from gazeline.storage.tables.lost import count_lost, without_placeholders

_TRUTH_TOLERANCE = 0.01  # lets through truth that was rounded on its way to a CSV


def evaluate_table(
    path: Path | str | pl.DataFrame,
    *,
    screen_px: Size | None = None,
    screen_mm: Size | None = None,
    distance_mm: float | None = None,
    columns: ColumnMap | None = None,
    report: Path | str | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Measure each person's data quality, and their error before and after refinement.

    Every person counts equally. The errors count untrusted rows, which data quality takes as lost.
    Neither the errors nor accuracy count the rows that a correction was fitted on.

    Args:
        path: A gaze table in degrees or in pixels, as a file, a folder, a wildcard or a polars
            table. Without `true_…` columns, it gets only data loss and the effective rate.
        screen_px: The screen's width and height, in place of the table's `screen_…_px`.
        screen_mm: The size of the screen's picture, in place of the table's `screen_…_mm`.
        distance_mm: The distance from the eyes to the screen, in place of the table's
            `viewing_distance_mm` or `origin_z_mm`. With all three, points are judged in degrees.
        columns: Your names for gazeline's columns, such as `{"x_px": "GazeX"}`.
        report: An `.html` file for a page with the figures, the flags and each person's plots.
        force: Whether to replace that file if it exists.

    Returns:
        A dictionary. `quality` has the `unit`, `remarks`, each person's figures and `flags` in
        `per_person`, and the figures' `median`.
        `error_deg` or `error_px` has the mean error at the step `initial`, and at `refined` if the
        table has such columns. It is None without truth. `per_person` has the same for each person
        who was scored. There are also `people`, `samples`, `unscored_rows`, `synthetic` and
        `caveats`, and for angles `both_eyes_error_deg` and `screen`, which are None if the table
        cannot give them.
        `lost_samples` counts the rows without gaze, and `gaze_placeholders` and
        `truth_placeholders` those whose numbers stood for a lost value or were impossible.

    Raises:
        GazelineError: The table cannot be read or has no gaze columns, a size or a distance cannot
            be in its unit, or the report would replace a file.

    Example:
        See what refinement gained, and whose data is poor:

            result = gazeline.evaluate_table("refined.csv", report="quality.html")
            print(result["error_deg"]["initial"], result["error_deg"]["refined"])
            print([row["person"] for row in result["quality"]["per_person"] if row["flags"]])
    """
    if report is not None:
        check_report(Path(report), force=force)
    as_given = read_gaze(path, columns, screen_px)
    table = without_placeholders(as_given)
    quality = measure_quality(with_geometry(table, screen_px, screen_mm, distance_mm))
    quantities, steps = _scorable(table) or (quality.quantities, {})
    result = {
        "synthetic": _is_synthetic(table),
        **_errors(table, quantities, steps),
        **count_lost(as_given, table, quantities),
        "caveats": _caveats(table),
        "quality": quality.summary(),
    }
    if report is not None:
        write_quality_page(quality, Path(report), _caveats(table), synthetic=_is_synthetic(table))
    return result


def _errors(table: pl.DataFrame, quantities: Quantities, steps: dict[str, str]) -> dict[str, Any]:
    """Return the counts and the mean errors. A table without truth has no `steps`."""
    errors = pl.DataFrame()
    if steps:
        errors = pl.concat(map_parts(lambda part: row_errors(part, steps, quantities), table))
    is_scored = not errors.is_empty()
    people = per_person(errors).rows(named=True) if is_scored else []
    result: dict[str, Any] = {
        "people": len(people),
        "samples": len(errors),
        "unscored_rows": len(table) - len(errors),
        f"error_{unit_of(quantities)}": mean_over_people(errors) if is_scored else None,
        "per_person": people,
    }
    if quantities == ANGLES:
        result["both_eyes_error_deg"] = both_eyes_error(table, steps) if is_scored else None
        result["screen"] = screen_errors(table, steps) if is_scored else None
    return result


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
    table = read_table(path)
    if scorable := _scorable(table):
        return table, *scorable
    raise GazelineError(
        f"{path} needs the columns pitch_deg, yaw_deg, true_pitch_deg and true_yaw_deg, or "
        f"x_px, y_px, true_x_px and true_y_px. It has: {', '.join(table.columns)}."
    )


def _scorable(table: pl.DataFrame) -> tuple[Quantities, dict[str, str]] | None:
    """Return the columns and the steps that have truth, if any have."""
    for steps in (BEFORE_AND_AFTER, INITIAL):
        if found := quantities_in(table.columns, "true_", *steps.values()):
            return found[0], steps
    return None


def _is_synthetic(table: pl.DataFrame) -> bool:
    if "synthetic" not in table.columns:
        return False
    return bool((table["synthetic"].cast(pl.String).str.to_lowercase() == "true").any())


def _caveats(table: pl.DataFrame) -> list[str]:
    """Return each caveat once. A recording's own ends with the common one, which is cut off."""
    if "caveat" not in table.columns:
        return []
    caveats = [str(caveat) for caveat in table["caveat"].drop_nulls().unique().sort()]
    shortest = min(caveats, key=len, default="")
    return [caveat.removesuffix(f" {shortest}") for caveat in caveats]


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
