"""Score a model on Columbia, UT Multiview and MPIIGaze's first person, as docs/model.md reports.

DATA holds `columbia`, and `utmultiview` and `mpiigaze-p00` as tables of eye crops.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.catalogue import open_dataset
from gazeline.datasets.dataset import Request
from gazeline.geometry.angles import angular_error_deg
from gazeline.geometry.mirroring import View
from gazeline.inference.runtime import OnnxModel
from gazeline.models.estimates import SIGMAS_FOR_COVERAGE
from gazeline.storage.samples.rows import in_batches
from gazeline.storage.samples.sample import Sample

# The people who may choose settings: the second of Columbia's five folds, and two of UT Multiview.
TUNING = ["0002", "0008", "0013", "0019", "0024", "0030", "0036", "0041", "0047", "0053"]
TUNING += ["s00", "s02"]
UT_RANGE_DEG = (18, 25)  # of pitch and yaw; UT's rebuilt labels are less sure further out
STEEP_PITCH_DEG = 30  # far beyond Columbia's pitches, which are 0° and ±10°

FOUND = ["pitch_deg", "yaw_deg"]
TRUE = ["true_pitch_deg", "true_yaw_deg"]
SIGMA = ["sigma_pitch_deg", "sigma_yaw_deg"]


def read_eyes(reader: str, folder: Path, only_tuning: bool) -> list[Sample]:
    """Return a dataset's eyes, or only those of the tuning people."""
    eyes = []
    for person in open_dataset(reader, folder, Request()).people:
        if person.name in TUNING or not only_tuning:
            eyes += [item for item in person.read() if isinstance(item, Sample)]
    return eyes


def predict(model: OnnxModel, eyes: list[Sample], *, with_head: bool) -> pl.DataFrame:
    """Return a table with each eye's names, estimate, sigma and truth."""
    patches = np.array([eye.patch for eye in eyes])
    is_right = np.array([eye.eye == "right" for eye in eyes])
    roll_deg = np.array([eye.roll_deg for eye in eyes])
    head_deg = np.array([(eye.head_pitch_deg, eye.head_yaw_deg) for eye in eyes], float)
    true_deg = np.array([(eye.true_pitch_deg, eye.true_yaw_deg) for eye in eyes], float)
    parts = []
    for rows in in_batches(np.arange(len(eyes)), 64):
        view = View(is_right[rows], roll_deg[rows])
        found = model.estimate(patches[rows], view, head_deg[rows] if with_head else None)
        parts.append(np.hstack([found.gaze_deg, found.sigma_deg, true_deg[rows]]))
    return pl.DataFrame(np.vstack(parts), FOUND + SIGMA + TRUE).with_columns(
        pl.Series(name, [str(getattr(eye, name)) for eye in eyes])
        for name in ("person", "session", "image", "eye")
    )


def both_eyes(eyes: pl.DataFrame, range_deg: tuple[float, float] = (90, 90)) -> pl.DataFrame:
    """Average the two eyes of each frame in which both look within this pitch and yaw."""
    is_within = [pl.col(name).abs() <= most for name, most in zip(TRUE, range_deg, strict=True)]
    frames = eyes.filter(is_within).group_by("person", "session", "image")
    return frames.agg(pl.col(FOUND + TRUE).mean(), pl.len()).filter(len=2)


def summary(table: pl.DataFrame, groups: list[str], *, has_raw: bool = True) -> str:
    """Describe the error, raw and with each group's offset removed, and the gain within groups."""
    found_deg, true_deg = table.select(FOUND).to_numpy(), table.select(TRUE).to_numpy()
    found_mean_deg = table.select(pl.col(FOUND).mean().over(groups)).to_numpy()
    true_mean_deg = table.select(pl.col(TRUE).mean().over(groups)).to_numpy()
    raw_deg = angular_error_deg(found_deg, true_deg).mean()
    left_deg = angular_error_deg(found_deg - found_mean_deg + true_mean_deg, true_deg).mean()
    moved_deg = true_deg - true_mean_deg
    pitch_gain, yaw_gain = (found_deg * moved_deg).sum(0) / (moved_deg**2).sum(0)
    errors = f"{raw_deg:.2f}° / {left_deg:.2f}°" if has_raw else f"{left_deg:.2f}°"
    return f"{errors}, gain {pitch_gain:.2f} and {yaw_gain:.2f}"


def coverage(eyes: pl.DataFrame) -> str:
    """Describe the share of single eyes' errors that their 90% intervals hold."""
    errors_deg = np.abs(eyes.select(FOUND).to_numpy() - eyes.select(TRUE).to_numpy())
    pitch, yaw = (errors_deg <= SIGMAS_FOR_COVERAGE * eyes.select(SIGMA).to_numpy()).mean(0)
    return f"the 90% interval holds {pitch:.0%} of pitches and {yaw:.0%} of yaws"


def steep_pitches(eyes: pl.DataFrame) -> str:
    """Describe the median estimate of steep gaze, which shows the range that a model has."""
    down = eyes.filter(pl.col("true_pitch_deg") < -STEEP_PITCH_DEG)["pitch_deg"].to_numpy()
    up = eyes.filter(pl.col("true_pitch_deg") > STEEP_PITCH_DEG)["pitch_deg"].to_numpy()
    return f"beyond ±{STEEP_PITCH_DEG}°, it reads {np.median(down):.0f}° and {np.median(up):.0f}°"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--model", type=Path, help="another model than the shipped one")
    parser.add_argument("--tuning", action="store_true", help="score the tuning people alone")
    options = parser.parse_args()
    model = OnnxModel(options.model)

    eyes = read_eyes("columbia", options.data / "columbia", options.tuning)
    posed, unposed = predict(model, eyes, with_head=True), predict(model, eyes, with_head=False)
    eyes = read_eyes("table", options.data / "utmultiview", options.tuning)
    ut = predict(model, eyes, with_head=True)

    is_tuning = pl.col("person").is_in(TUNING)
    cohorts = {"The tuning people": is_tuning}
    if not options.tuning:
        cohorts |= {"The others": ~is_tuning, "Everyone": pl.lit(True)}
    for name, is_member in cohorts.items():
        print(name)
        print("  Columbia, both eyes:", summary(both_eyes(posed.filter(is_member)), ["person"]))
        print("    without head pose:", summary(both_eyes(unposed.filter(is_member)), ["person"]))
        print("    one eye, without it:", summary(unposed.filter(is_member), ["person", "eye"]))
        print("   ", coverage(posed.filter(is_member)))
        frames = both_eyes(ut.filter(is_member), UT_RANGE_DEG)
        print("  UT Multiview, both eyes:", summary(frames, ["person", "session"], has_raw=False))
        print("   ", steep_pitches(ut.filter(is_member)))

    if not options.tuning:
        eyes = read_eyes("table", options.data / "mpiigaze-p00", only_tuning=False)
        mpii = predict(model, eyes, with_head=False)
        print("mpiigaze-p00, one eye, without head pose:", summary(mpii, ["eye"]))
        print(" ", coverage(mpii))


if __name__ == "__main__":
    main()
