"""Run a network on stored eyes, and give the results in the dataset's own frame."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import Image
from gazeline.geometry.view import View
from gazeline.models.hybrid_gaze_net import HybridGazeNet
from gazeline.progress import track
from gazeline.storage.store import Rows, Store

_BATCH_SIZE = 128


class Estimates(NamedTuple):
    """For N eyes. Nothing here is mirrored."""

    gaze_deg: Floats  # (N, 2)
    sigma_deg: Floats  # (N, 2)
    landmarks_px: Floats  # (N, 10, 2), in the patch
    radius_px: Floats  # (N,)


def to_input(patches: Image, device: torch.device) -> Tensor:
    """(N, H, W) bytes to the network's (N, 1, H, W) input."""
    return torch.from_numpy(patches).to(device)[:, None] / 255


@torch.no_grad()
def estimate_patches(network: HybridGazeNet, patches: Image, view: View) -> Estimates:
    """One batch of (N, H, W) patches. In fp32, so that no result depends on the rest of it."""
    output = network.eval()(to_input(view.mirror_patches(patches), network.kappa.device))
    wanted = (output.gaze_deg, output.sigma_deg, output.landmarks_px, output.radius_px)
    gaze_deg, sigma_deg, landmarks_px, radius_px = (x.double().cpu().numpy() for x in wanted)
    return Estimates(
        gaze_deg=view.gaze_from_model(gaze_deg),
        sigma_deg=view.sigma_from_model(sigma_deg),
        landmarks_px=view.mirror_landmarks(landmarks_px),
        radius_px=radius_px,
    )


def estimate(network: HybridGazeNet, store: Store, rows: Rows) -> Estimates:
    batches = np.split(rows, range(_BATCH_SIZE, len(rows), _BATCH_SIZE))
    parts = [
        estimate_patches(network, store.patches[batch], store.view(batch))
        for batch in track(batches, "predicting")
    ]
    return Estimates(*map(np.concatenate, zip(*parts, strict=True)))
