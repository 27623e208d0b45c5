"""Put ten simulated recordings through one `predict`, and see what calibration gains."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from simulated_recordings import CAMERA_AT_MM, SPOILT, build

from gazeline.evaluation.table import evaluate_table
from gazeline.geometry.angles import angular_error_deg
from gazeline.storage.tables.columns import named


def errors_by_person(table: pl.DataFrame) -> pl.DataFrame:
    """Return each person's mean error at the targets, before calibration and as in the table."""
    rows = table.filter("valid").drop_nulls("true_yaw_deg")
    true_deg = rows.select(named("true_")).to_numpy()
    rows = rows.with_columns(
        raw_deg=angular_error_deg(rows.select(named("raw_")).to_numpy(), true_deg),
        left_out_deg=angular_error_deg(rows.select(named("")).to_numpy(), true_deg),
    )
    return rows.group_by("person", maintain_order=True).agg(
        pl.col("raw_deg", "left_out_deg").mean(), pl.col("calibrated").all()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds columbia/ and faces/")
    parser.add_argument("--model", help="a model other than the shipped one")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep all files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep if arguments.keep else Path(scratch)
        if not (folder / "recordings").exists():
            build(arguments.data, folder / "recordings")
        table = folder / "gaze.parquet"
        command = [Path(sys.executable).with_name("gazeline"), "predict", folder / "recordings"]
        command += ["-o", table, "--report", folder / "quality.html", "--force"]
        command += ["--camera-at", ",".join(map(str, CAMERA_AT_MM))]
        command += ["--face-model", arguments.data / "faces/face_landmarker.task"]
        if arguments.model:
            command += ["--model", arguments.model]
        subprocess.run(command, check=True)
        people = errors_by_person(pl.read_parquet(table))
        quality = evaluate_table(table)["quality"]["per_person"]

    sound = people.filter(pl.col("person") != f"p{SPOILT}")
    changes = sound["left_out_deg"] / sound["raw_deg"] - 1
    flagged = [person["person"] for person in quality if person["flags"]]
    print(f"\nSimulated, and not spoilt: {len(sound)}. Calibrated: {sound['calibrated'].sum()}.")
    print(f"Mean error without calibration: {sound['raw_deg'].mean():.2f}°")
    print(f"Mean error on left-out targets: {sound['left_out_deg'].mean():.2f}°")
    print(f"Change of one person's error: {changes.min():+.0%} to {changes.max():+.0%}")
    print(f"Spoilt: p{SPOILT}. Flagged: {', '.join(flagged) if flagged else 'nobody'}.")


if __name__ == "__main__":
    main()
