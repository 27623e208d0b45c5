"""The gaze estimates that a model gives, whether torch or ONNX Runtime runs it.

This module does not import torch. `models.prediction` has the half that does.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.geometry.mirroring import View
from gazeline.geometry.patch import Image, equalise
from gazeline.progress import track
from gazeline.storage.samples.rows import Rows, in_batches

if TYPE_CHECKING:
    from gazeline.storage.samples.store import Store

COVERAGE = 0.9  # sigma is calibrated so that a normal interval holds this share of the errors
SIGMAS_FOR_COVERAGE = NormalDist().inv_cdf(0.5 + COVERAGE / 2)

_BATCH_SIZE = 32


class Estimates(NamedTuple):
    """The estimates for N patches. Nothing is mirrored, and what a network does not find is NaN."""

    gaze_deg: Floats  # (N, 2)
    sigma_deg: Floats  # (N, 2)
    landmarks_px: Floats  # (N, 10, 2), in the patch

    @property
    def quality(self) -> Floats:
        """Return the (N,) image quality of the HybridGazeNet paper, e^-alpha.

        It is one over the root mean square of the calibrated sigmas, so 4° on both axes gives 0.25.
        """
        return np.asarray(np.square(self.sigma_deg).mean(-1) ** -0.5)


# A runtime runs one model on a batch of patches, with their view and (N, 2) head pose.
Runtime = Callable[[Image, View, Floats], Estimates]


def estimate_store(
    run: Runtime, store: "Store", rows: Rows, *, landmarks: bool = False
) -> Estimates:
    """Run a model on some rows of a store, batch by batch.

    Landmarks would take most of the memory, so they are left empty unless they are asked for.
    """
    parts = []
    for batch in track(in_batches(rows, _BATCH_SIZE), "predicting"):
        patches = store.patches(batch)
        if store.source.before_camera:
            patches = np.array([equalise(patch) for patch in patches])
        part = run(patches, store.view(batch), store.head_deg[batch])
        if not landmarks:
            part = part._replace(landmarks_px=np.empty((len(batch), 0, 2)))
        parts.append(part)
    return Estimates(
        gaze_deg=np.concatenate([part.gaze_deg for part in parts]),
        sigma_deg=np.concatenate([part.sigma_deg for part in parts]),
        landmarks_px=np.concatenate([part.landmarks_px for part in parts]),
    )
