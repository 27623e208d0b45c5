"""Run a network on stored eyes, and give the results in the dataset's own frame."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import Image
from gazeline.geometry.view import View
from gazeline.models.network import GazeNetwork
from gazeline.progress import track
from gazeline.storage.store import Rows, Store, in_batches

COVERAGE = 0.9  # sigma is scaled so that a normal interval holds this share of the errors
SIGMAS_FOR_COVERAGE = NormalDist().inv_cdf(0.5 + COVERAGE / 2)

_BATCH_SIZE = 64


class Estimates(NamedTuple):
    """For N eyes. Nothing here is mirrored, and what a network does not find is NaN."""

    gaze_deg: Floats  # (N, 2)
    sigma_deg: Floats  # (N, 2)
    landmarks_px: Floats  # (N, 10, 2), in the patch

    @property
    def quality(self) -> Floats:
        """The paper's e^-alpha, from the calibrated sigma: 0.25 is a sigma of 4° on both axes."""
        return np.asarray(np.square(self.sigma_deg).mean(-1) ** -0.5)


def to_input(patches: Tensor) -> Tensor:
    """(N, H, W) or (N, H, W, 3) bytes to the network's (N, C, H, W) input."""
    return (patches[:, None] if patches.ndim == 3 else patches.permute(0, 3, 1, 2)) / 255


@torch.no_grad()
def estimate_patches(network: GazeNetwork, patches: Image, view: View) -> Estimates:
    """One batch of patches. In fp32, so that no result depends on the rest of it."""
    in_view = torch.from_numpy(view.mirror_patches(patches)).to(network.device)
    prediction = network.eval().predict(to_input(in_view))
    gaze_deg, sigma_deg, landmarks_px = (x.double().cpu().numpy() for x in prediction)
    return Estimates(
        gaze_deg=view.gaze_from_model(gaze_deg),
        sigma_deg=view.sigma_from_model(sigma_deg),
        landmarks_px=view.mirror_landmarks(landmarks_px),
    )


def estimate(
    network: GazeNetwork, store: Store, rows: Rows, *, landmarks: bool = False
) -> Estimates:
    """Landmarks are most of the memory, and are left empty unless asked for."""
    parts = []
    for batch in track(in_batches(rows, _BATCH_SIZE), "predicting"):
        part = estimate_patches(network, store.patches(batch), store.view(batch))
        parts.append(
            part if landmarks else part._replace(landmarks_px=np.empty((len(batch), 0, 2)))
        )
    return Estimates(*map(np.concatenate, zip(*parts, strict=True)))
