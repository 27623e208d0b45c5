"""What any runtime gives for a batch of eyes, and for a whole store."""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.geometry.mirroring import View
from gazeline.geometry.patch import Image
from gazeline.progress import track
from gazeline.storage.samples.store import Rows, Store, in_batches

COVERAGE = 0.9  # sigma is scaled so that a normal interval holds this share of the errors
SIGMAS_FOR_COVERAGE = NormalDist().inv_cdf(0.5 + COVERAGE / 2)

_BATCH_SIZE = 32


class Estimates(NamedTuple):
    """For N eyes. Nothing here is mirrored, and what a network does not find is NaN."""

    gaze_deg: Floats  # (N, 2)
    sigma_deg: Floats  # (N, 2)
    landmarks_px: Floats  # (N, 10, 2), in the patch

    @property
    def quality(self) -> Floats:
        """The paper's e^-alpha, from the calibrated sigma: 0.25 is a sigma of 4° on both axes."""
        return np.asarray(np.square(self.sigma_deg).mean(-1) ** -0.5)


Runtime = Callable[[Image, View], Estimates]


def estimate_store(run: Runtime, store: Store, rows: Rows, *, landmarks: bool = False) -> Estimates:
    """Landmarks are most of the memory, and are left empty unless asked for."""
    parts = []
    for batch in track(in_batches(rows, _BATCH_SIZE), "predicting"):
        part = run(store.patches(batch), store.view(batch))
        parts.append(
            part if landmarks else part._replace(landmarks_px=np.empty((len(batch), 0, 2)))
        )
    return Estimates(*map(np.concatenate, zip(*parts, strict=True)))
