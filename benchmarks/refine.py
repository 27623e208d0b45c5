"""Time `gazeline refine` on a synthetic log and on one ten times as long, with peak memory."""

import argparse
import multiprocessing
import tempfile
from pathlib import Path

from commands import seconds_and_gb


def write_log(path: Path, rows: int, people: int) -> None:
    """Write a synthetic log of two eyes at 50 Hz, with a bias for each person."""
    import numpy as np  # noqa: PLC0415, since a child's peak memory starts from its parent's
    import polars as pl  # noqa: PLC0415

    rng, person = np.random.default_rng(0), np.arange(rows) * people // rows
    true_deg = rng.normal([-8, 0], [5, 9], (rows, 2))
    predicted_deg = true_deg + rng.normal(0, 3, (people, 2))[person] + rng.normal(0, 2, (rows, 2))
    names = ["pitch_deg", "yaw_deg", "true_pitch_deg", "true_yaw_deg"]
    table = pl.DataFrame(np.hstack([predicted_deg, true_deg]).round(3), names).with_columns(
        person=pl.Series(person).cast(pl.String),
        eye=pl.when(pl.int_range(rows) % 2 == 0).then(pl.lit("left")).otherwise(pl.lit("right")),
        time_s=pl.int_range(rows) // 2 / 50,
    )
    if path.suffix == ".csv":
        table.write_csv(path)
    else:
        table.write_parquet(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=f"{__doc__} Other options go to gazeline refine.")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--people", type=int, default=50)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    arguments, options = parser.parse_known_args()
    print(f"gazeline --help: {min(seconds_and_gb('--help')[0] for _ in range(3)):.2f} s")
    times_s = []
    for rows in (arguments.rows // 10, arguments.rows):
        with tempfile.TemporaryDirectory() as scratch:
            log, output = (Path(scratch, f"{name}.{arguments.format}") for name in ("log", "out"))
            writer = multiprocessing.Process(target=write_log, args=(log, rows, arguments.people))
            writer.start()
            writer.join()
            taken_s, peak_gb = seconds_and_gb("refine", log, "-o", output, *options)
        times_s.append(taken_s)
        print(f"{rows:,} rows: {taken_s:.1f} s, {taken_s / times_s[0]:.1f}×, {peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
