"""Time normalising and one epoch on a synthetic MPIIGaze and on one ten times as large.

Private memory leaves out the memory-mapped patches, which the system can drop. Linux only.
"""

import argparse
import multiprocessing
import re
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy.io import savemat

from gazeline.datasets.build import build_store
from gazeline.datasets.catalogue import open_dataset
from gazeline.datasets.dataset import Request
from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.storage.params import load_params
from gazeline.storage.samples.shards import write_store
from gazeline.storage.samples.store import Store
from gazeline.synthesis import labelled
from gazeline.training.data import Eyes, HybridBatches
from gazeline.training.loop import Recipe, initial_state, train_epoch

_PEOPLE, _DAY_FRAMES = 4, 250


def write_days(folder: Path, samples: int) -> None:
    """Write this many samples of noise in MPIIGaze's normalised layout."""
    rng = np.random.default_rng(0)
    eye = {
        "image": rng.integers(0, 256, (_DAY_FRAMES, 36, 60), np.uint8),
        "gaze": rng.normal([0, 0, -1], 0.15, (_DAY_FRAMES, 3)),
        "pose": np.zeros((_DAY_FRAMES, 3)),
    }
    names = np.array([f"{row:04d}.jpg" for row in range(_DAY_FRAMES)], object)
    for day in range(samples // (2 * _DAY_FRAMES)):
        path = folder / f"Data/Normalized/p{day % _PEOPLE:02d}/day{day:05d}.mat"
        path.parent.mkdir(parents=True, exist_ok=True)
        savemat(path, {"data": {"left": eye, "right": eye}, "filenames": names})


def measure(folder: Path) -> tuple[float, float, float]:
    """Return the seconds to normalise and to train, and the peak of private memory in GB."""
    peaks_kb = [0]

    def watch() -> None:
        while True:
            status = Path("/proc/self/status").read_text()
            peaks_kb[0] = max(peaks_kb[0], int(re.findall(r"RssAnon:\s+(\d+)", status)[0]))
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    params = load_params(Path(__file__).parents[1] / "params.yaml")
    one_eye = [next(labelled.render_eyes(params.synthesize, 0))]
    write_store(folder / "synthetic", labelled.SOURCE, one_eye)

    started_s = time.perf_counter()
    dataset = open_dataset("mpiigaze", folder / "data", Request())
    store = build_store(dataset, Request(), folder / "store", folder / "shards")
    between_s = time.perf_counter()
    real = Eyes(store, store.training_rows(store.roles))
    batches = HybridBatches(Eyes(Store(folder / "synthetic"), np.arange(1)), real, 256, 0)
    recipe = Recipe(params.train, params.loss, params.augment, params.compute, 0, 1)
    train_epoch(initial_state(HybridGazeNet("baseline", 4, 4), batches, recipe), batches, recipe, 0)
    return between_s - started_s, time.perf_counter() - between_s, peaks_kb[0] / 1e6


def main() -> None:
    """Measure each size in a new process, and print its times beside the smaller one's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=400_000)
    largest = parser.parse_args().samples
    results = []
    for samples in (largest // 10, largest):
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as scratch, pool:
            write_days(Path(scratch, "data"), samples)
            results.append(pool.submit(measure, Path(scratch)).result())
        cut_s, train_s, peak_gb = results[-1]
        ratios = np.divide(results[-1], results[0])
        print(
            f"{samples:,} samples: normalised in {cut_s:.1f} s ({ratios[0]:.1f}×), an epoch in "
            f"{train_s:.1f} s ({ratios[1]:.1f}×), {peak_gb:.2f} GB of private memory"
        )


if __name__ == "__main__":
    main()
