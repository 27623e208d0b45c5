"""Print what the default refinement gains, and what harm it does, on tables that have truth.

Whole tables are refined under each reference, offline and online. Then people are cut to a half or
a quadrant of their own gaze. Each table is given as PATH, or as PATH=WxH if it is in pixels.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.evaluation.scores import per_person, row_errors
from gazeline.refinement.job import RefinementJob
from gazeline.refinement.outcome import with_points
from gazeline.refinement.refine import load_transform, refine
from gazeline.refinement.refiner import Method
from gazeline.storage.tables.columns import PIXELS, named, quantities_in
from gazeline.storage.tables.logs import read_table

TRUTH = pl.selectors.starts_with("true_")
STEPS = {"raw": "", "refined": "refined_"}
# The side of their median to which a person keeps on each axis, or None for both sides
HALVES = [(False, None), (True, None), (None, False), (None, True)]
QUADRANTS = list(itertools.product([False, True], repeat=2))

# The inputs of `--cases`, with their options
SCREEN = {"screen_px": (1920, 1080)}
CASES = {
    "zero-for-lost/log.csv": SCREEN,
    "minus-one-for-no-target/log.csv": {},
    "calibration-outlier/log.csv": {},
    "single-cross/log.csv": {"screen_px": (1280, 800), "fit_on": ("trial", "cross")},
    "online-dwell/log.csv": SCREEN | {"online": True},
    "accurate-cohort/log.csv": {"reference": "cohort"},
    "one-sided-loss/log.csv": SCREEN,
    "lone-reader/log.csv": SCREEN,
    "lone-half/log.csv": {"screen_px": (800, 600)},
    "mixed-screens/log.csv": {"reference": "cohort"},
    "mixed-screens/with-screen-columns.csv": {"reference": "cohort"},
}
TARGETS = {
    "target_x": "true_x_px",
    "target_y": "true_y_px",
    "target_pitch": "true_pitch_deg",
    "target_yaw": "true_yaw_deg",
}


def errors(table: pl.DataFrame) -> np.ndarray:
    """Return each person's raw and refined error."""
    rows = row_errors(table, STEPS, quantities_in(table.columns, "refined_")[0])
    return per_person(rows).select(*STEPS).to_numpy()


def jobs(table: pl.DataFrame, screen_px: np.ndarray | None) -> Iterator[tuple[str, RefinementJob]]:
    """Put a table beside each reference that it can have. Only the first sees any truth."""
    yield "others' truth", RefinementJob(table)
    yield "cohort", RefinementJob(table.drop(TRUTH), "cohort")
    if screen_px is not None:
        yield "screen", RefinementJob(table.drop(TRUTH), None, screen_px)


def refined(table: pl.DataFrame, job: RefinementJob, method: str, *, online: bool) -> pl.DataFrame:
    transform = load_transform(None) if method == "paper" else None
    outcome = job.refine(Method(name=method), online=online, transform=transform)
    return with_points(table, "refined_", job.quantities, outcome)


def show_whole(table: pl.DataFrame, screen_px: np.ndarray | None, method: str) -> None:
    for name, job in jobs(table, screen_px):
        for online in (False, True):
            raw, after = errors(refined(table, job, method, online=online)).T
            print(
                f"  {name + (', online' if online else ''):22}{raw.mean():7.2f} to "
                f"{after.mean():7.2f} = {after.mean() / raw.mean():.3f}; worse by over 10%: "
                f"{(after > 1.1 * raw).sum()} of {len(raw)}"
            )


def in_part(table: pl.DataFrame, part: tuple[bool | None, bool | None]) -> np.ndarray:
    """Flag the rows in one part of each person's true gaze."""
    truth = pl.col(named("true_", quantities_in(table.columns, "true_")[0]))
    is_above = table.select(truth > truth.median().over("person")).to_numpy()
    axes = [axis for axis in range(2) if part[axis] is not None]
    return np.all([is_above[:, axis] == part[axis] for axis in axes], axis=0)


def show_parts(table: pl.DataFrame, screen_px: np.ndarray | None) -> None:
    """Print the refined error over the raw one, for the worst half and the worst quadrant."""
    ratios: dict[str, list[float]] = {}

    def add(name: str, cut: pl.DataFrame) -> None:
        raw, after = errors(cut).mean(0)
        ratios.setdefault(name, []).append(after / raw)

    def one_at_a_time(cut: pl.DataFrame, references: RefinementJob) -> pl.DataFrame:
        """Refine each cut person against the others' whole logs."""
        log, shifts = RefinementJob(cut.drop(TRUTH), None, screen_px).log, np.zeros((len(cut), 2))
        for person in log.people:
            reference = references.references.of(person, online=True)  # it has nothing of theirs
            refiner = references.refiner(None, Method(), online=False)
            refiner.reference = reference
            shifts[log.rows_of(person)] = refiner.refine(log[person], None).shifts
        points = cut.select(log.quantities).to_numpy() + shifts
        return cut.with_columns(
            pl.DataFrame(points, named("refined_", log.quantities), orient="row")
        )

    whole = {f"one among whole people, {name}": job for name, job in jobs(table, screen_px)}
    if screen_px is not None:
        whole["alone, screen"] = RefinementJob(table.clear().drop(TRUTH), None, screen_px)
    numbers = table["person"].rank("dense").to_numpy()
    for parts in (HALVES, QUADRANTS):
        flags = np.array([in_part(table, part) for part in parts])
        for turn in range(len(parts)):
            cut = table.filter(flags[turn])
            for name, job in whole.items():
                add(name, one_at_a_time(cut, job))
            mixed = table.filter(flags[(numbers + turn) % len(parts), np.arange(len(table))])
            for label, everyone in (("all in one part", cut), ("each in another part", mixed)):
                for name, job in jobs(everyone, screen_px):
                    add(f"{label}, {name}", refined(everyone, job, "default", online=False))
    for name, values in ratios.items():
        print(f"  {name:40}half {max(values[:4]):.3f}, quadrant {max(values[4:]):.3f}")


def show_cases(folder: Path) -> None:
    for name, options in CASES.items():
        path = folder / name
        table = refine(path, **options).table.rename(TARGETS, strict=False)
        table = table.with_columns(TRUTH.cast(pl.Float64))
        if PIXELS in quantities_in(table.columns, "true_"):
            table = table.remove(true_x_px=-1, true_y_px=-1)
        raw, after = errors(table).mean(0)
        print(f"  {name:40}{raw:7.2f} to {after:7.2f} = {after / raw:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="PATH[=WxH]")
    parser.add_argument(
        "--cases", type=Path, help="a folder of small inputs, as `CASES` lists them"
    )
    parser.add_argument("--method", choices=["default", "paper"], default="default")
    parser.add_argument("--whole", action="store_true", help="cut nobody to a part")
    arguments = parser.parse_args()
    for given in arguments.tables:
        path, _, size = given.partition("=")
        table = read_table(Path(path))
        screen_px = np.array(size.split("x"), float) if size else None
        print(Path(path).name)
        show_whole(table, screen_px, arguments.method)
        if arguments.method == "default" and not arguments.whole:
            show_parts(table, screen_px)
    if arguments.cases:
        print(arguments.cases.name)
        show_cases(arguments.cases)


if __name__ == "__main__":
    main()
