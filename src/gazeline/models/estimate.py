"""Run a network on stored eyes, and give the results in the dataset's own frame."""

from functools import partial
from statistics import NormalDist

import torch
from torch import Tensor

from gazeline.geometry.patch import Image
from gazeline.geometry.view import View
from gazeline.models.estimates import Estimates, estimate_store
from gazeline.models.network import GazeNetwork
from gazeline.storage.samples.store import Rows, Store

COVERAGE = 0.9  # sigma is scaled so that a normal interval holds this share of the errors
SIGMAS_FOR_COVERAGE = NormalDist().inv_cdf(0.5 + COVERAGE / 2)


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
    return estimate_store(partial(estimate_patches, network), store, rows, landmarks=landmarks)
