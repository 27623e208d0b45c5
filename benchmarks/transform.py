"""Score the shipped transform on real fixations that it never saw, and time it online."""

import argparse
import time
from pathlib import Path

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.field import screen_field
from gazeline.refinement.person_transform import OnlineTransform, apply_affine, undistort
from gazeline.refinement.transform_network import PersonTransform
from gazeline.refinement.transform_training import SHIPPED_SETTINGS, random_affine
from gazeline.storage.tables.logs import read_table

_HISTORY = 10_000


def errors_px(
    paths: list[Floats], screen_px: Floats, transform: PersonTransform, length: int
) -> Floats:
    """Return the mean errors of distorted, restored, and clean but transformed histories."""
    rng, errors = np.random.default_rng(0), []
    for path in paths * 10:
        start = rng.integers(max(len(path) - length, 1))
        clean = path[start : start + length]
        affine = random_affine(SHIPPED_SETTINGS, screen_px[0] / screen_px[1], rng)
        distorted = apply_affine(clean, affine)
        restored = undistort(distorted, distorted, transform)
        results = (distorted, restored, undistort(clean, clean, transform))
        errors.append([np.hypot(*((each - clean) * screen_px / 2).T).mean() for each in results])
    return np.mean(errors, 0)


def seconds_a_frame(points: Floats, transform: PersonTransform) -> tuple[float, float]:
    """Time a frame with the kept canvas, over ten refreshes, and with the history redrawn."""
    live, counted = OnlineTransform(), np.ones(len(points), bool)
    live.push(points[:_HISTORY], counted[:_HISTORY], transform)
    frames = range(_HISTORY, _HISTORY + 1000)
    started_s = time.perf_counter()
    for frame in frames:
        live.push(points[frame : frame + 1], counted[:1], transform)
    between_s = time.perf_counter()
    for frame in frames[:50]:
        undistort(points[frame : frame + 1], points[:frame], transform)
    return (between_s - started_s) / len(frames), (time.perf_counter() - between_s) / 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="with person, true_x_px and true_y_px, in order")
    parser.add_argument("--screen", type=float, nargs=2, default=(800, 600))
    arguments = parser.parse_args()
    screen_px, transform = np.array(arguments.screen), PersonTransform.load()
    paths = [
        screen_field(screen_px).to_screen(person.select("true_x_px", "true_y_px").to_numpy())
        for person in read_table(arguments.table).partition_by("person")
    ]
    for length in (100, 500, 2000, max(map(len, paths))):
        distorted, restored, drift = errors_px(paths, screen_px, transform, length)
        print(
            f"up to {length} points: {distorted:.1f} px to {restored:.1f} px, "
            f"{1 - restored / distorted:.0%} removed; "
            f"a clean history moves {drift / screen_px[0]:.2%} of the width"
        )
    kept_s, redrawn_s = seconds_a_frame(np.vstack(paths), transform)
    print(f"online: {1e6 * kept_s:.0f} µs a frame, {redrawn_s / kept_s:.0f}× faster than redrawing")


if __name__ == "__main__":
    main()
