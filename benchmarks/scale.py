"""The dataset of speed_table.py: a synthetic MPIIGaze, which is normalised and trained on.

Private memory leaves out the memory-mapped patches, which the system can drop. Linux only.
"""

import re
import threading
import time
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


def write_days(folder: str, samples: int) -> None:
    """Write this many samples of noise in MPIIGaze's normalised layout."""
    rng = np.random.default_rng(0)
    eye = {
        "image": rng.integers(0, 256, (_DAY_FRAMES, 36, 60), np.uint8),
        "gaze": rng.normal([0, 0, -1], 0.15, (_DAY_FRAMES, 3)),
        "pose": np.zeros((_DAY_FRAMES, 3)),
    }
    names = np.array([f"{row:04d}.jpg" for row in range(_DAY_FRAMES)], object)
    for day in range(samples // (2 * _DAY_FRAMES)):
        path = Path(folder, f"data/Data/Normalized/p{day % _PEOPLE:02d}/day{day:05d}.mat")
        path.parent.mkdir(parents=True, exist_ok=True)
        savemat(path, {"data": {"left": eye, "right": eye}, "filenames": names})


def normalise_and_train(place: str) -> None:
    """Train a tiny network for one epoch, and print the peak of private memory in GB."""
    folder, peaks_kb = Path(place), [0]

    def watch() -> None:
        while True:
            status = Path("/proc/self/status").read_text()
            peaks_kb[0] = max(peaks_kb[0], int(re.findall(r"RssAnon:\s+(\d+)", status)[0]))
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    params = load_params(Path(__file__).parents[1] / "params.yaml")
    one_eye = [next(labelled.render_eyes(params.synthesize, 0))]
    write_store(folder / "synthetic", labelled.SOURCE, one_eye)

    dataset = open_dataset("mpiigaze", folder / "data", Request())
    store = build_store(dataset, Request(), folder / "store", folder / "shards")
    real = Eyes(store, store.training_rows(store.roles))
    batches = HybridBatches(Eyes(Store(folder / "synthetic"), np.arange(1)), real, 256, 0)
    recipe = Recipe(params.train, params.loss, params.augment, params.compute, 0, 1)
    train_epoch(initial_state(HybridGazeNet("baseline", 4, 4), batches, recipe), batches, recipe, 0)
    print(peaks_kb[0] / 1e6)
