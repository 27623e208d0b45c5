"""Compare the iris centres that a Columbia workspace finds, out of fold, with a table of them."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from gazeline.datasets.readers import columbia
from gazeline.geometry.eyeball import IRIS_CENTRE
from gazeline.geometry.patch import PX_PER_MM
from gazeline.models.bundle import load_model
from gazeline.models.prediction import estimate
from gazeline.storage.config import layout
from gazeline.storage.params import load_params
from gazeline.storage.samples.people import read_roles
from gazeline.storage.samples.store import Store


def main() -> None:
    """Print the median and the 90th percentile of the distance, in the images' pixels."""
    parser = argparse.ArgumentParser(description=__doc__, epilog="Run it in the workspace.")
    parser.add_argument("centres", type=Path, help="CSV: IMAGE, RIGHT_IRIS_X, … LEFT_IRIS_Y")
    centres = pl.read_csv(parser.parse_args().centres).rows_by_key("IMAGE", named=True, unique=True)
    params, store = load_params(), Store(layout.SAMPLES)
    corners_px = columbia.read_corners(Path(params.normalize.path))
    if corners_px is None:
        parser.error("the dataset has no eye_corner_locations.csv")

    errors_px = []
    for fold in map(str, params.split.folds):
        rows = store.rows_of(read_roles(fold).test)
        network, _ = load_model(layout.network(fold))
        found_px = estimate(network, store, rows, landmarks=True).landmarks_px
        samples = store.table(rows, ["image", "eye"]).to_pylist()
        for sample, points_px in zip(samples, found_px, strict=True):
            image, eye = sample["image"], sample["eye"]
            crop = columbia.crops(image, corners_px[image])[eye]
            true_px = crop.to_patch([centres[image][f"{eye.upper()}_IRIS_{x}"] for x in "XY"])
            distance_px = np.linalg.norm(points_px[IRIS_CENTRE] - true_px)
            errors_px.append(distance_px * crop.px_per_mm / PX_PER_MM)
    median_px, p90_px = np.quantile(errors_px, [0.5, 0.9])
    print(
        f"{len(errors_px)} eyes, in image pixels: median {median_px:.2f}, 90% within {p90_px:.2f}"
    )


if __name__ == "__main__":
    main()
