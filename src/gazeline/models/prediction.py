"""Run a network in torch, with test-time augmentation, and turn its output into gaze."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gazeline.geometry.angles import Floats
from gazeline.geometry.eyeball import LANDMARK_COUNT
from gazeline.geometry.mirroring import View, mirror_gaze, mirror_images, mirror_landmarks
from gazeline.geometry.patch import Image
from gazeline.models.estimates import COVERAGE, SIGMAS_FOR_COVERAGE, Estimates, estimate_store
from gazeline.models.network import GazeNetwork, Output
from gazeline.storage.samples.rows import Rows
from gazeline.storage.samples.store import Store


class Prediction(NamedTuple):
    """A network's answers for N images, as tensors in the model's view."""

    gaze_deg: Tensor  # (N, 2): the visual axis, which is where a person looks
    sigma_deg: Tensor  # (N, 2)
    landmarks_px: Tensor  # (N, 10, 2); NaN if the network finds none


class _Augmentation(NamedTuple):
    """One view of test-time augmentation."""

    mirrored: bool
    shift_px: int  # to the right and down

    def apply(self, images: Tensor) -> Tensor:
        if self.mirrored:
            images = mirror_images(images)
        shift_px = self.shift_px
        return functional.pad(images, (shift_px, -shift_px, shift_px, -shift_px), mode="replicate")

    def apply_to_pose(self, head_deg: Tensor) -> Tensor:
        return mirror_gaze(head_deg) if self.mirrored else head_deg

    def undo(self, axis_deg: Tensor, landmarks_px: Tensor) -> tuple[Tensor, Tensor]:
        landmarks_px = landmarks_px - self.shift_px
        if self.mirrored:
            return mirror_gaze(axis_deg), mirror_landmarks(landmarks_px)
        return axis_deg, landmarks_px


# A network with `views` of 1, 2 or 4 uses that many of these. The shift is half a heatmap cell.
_AUGMENTATIONS = (
    _Augmentation(mirrored=False, shift_px=0),
    _Augmentation(mirrored=True, shift_px=0),
    _Augmentation(mirrored=False, shift_px=2),
    _Augmentation(mirrored=True, shift_px=2),
)


def to_input(patches: Tensor) -> Tensor:
    """Convert (N, H, W) or (N, H, W, 3) bytes to a network's (N, C, H, W) input, from 0 to 1."""
    if patches.ndim == 3:
        return patches[:, None] / 255
    return patches.permute(0, 3, 1, 2) / 255


def predict_images(
    network: GazeNetwork, images: Tensor, head_deg: Tensor | None = None
) -> Prediction:
    """Predict for (N, C, H, W) images, as the mean over the views of test-time augmentation.

    `head_deg` is their (N, 2) head pose in the model's view, with NaN where it is unknown.
    """
    augmentations = _AUGMENTATIONS[: network.views]
    if head_deg is not None:
        head_deg = torch.cat([each.apply_to_pose(head_deg) for each in augmentations])
    # The views run as one batch, since for a single eye most time goes in reading the weights.
    output: Output = network(torch.cat([each.apply(images) for each in augmentations]), head_deg)
    landmarks_px = output.landmarks_px
    if landmarks_px is None:
        landmarks_px = torch.nan * output.alpha[:, None].expand(-1, LANDMARK_COUNT, -1)

    view_axes_deg = output.optical_axis_deg.reshape(network.views, -1, 2)
    view_landmarks_px = landmarks_px.reshape(network.views, -1, LANDMARK_COUNT, 2)
    undone_axes, undone_landmarks = [], []
    for number, augmentation in enumerate(augmentations):
        axis_deg, points_px = augmentation.undo(view_axes_deg[number], view_landmarks_px[number])
        undone_axes.append(axis_deg)
        undone_landmarks.append(points_px)
    axes_deg = torch.stack(undone_axes)

    # This is the variance of the views as a mixture, so views that disagree raise sigma.
    alpha = output.alpha.reshape(network.views, -1, 2)
    variance = (2 * alpha).exp().mean(0) + axes_deg.var(0, correction=0)
    return Prediction(
        gaze_deg=axes_deg.mean(0) + network.kappa_deg,
        sigma_deg=variance.sqrt() * network.sigma_scale,
        landmarks_px=torch.stack(undone_landmarks).mean(0),
    )


@torch.no_grad()
def estimate_patches(
    network: GazeNetwork, patches: Image, view: View, head_deg: Floats | None = None
) -> Estimates:
    """Estimate gaze for one batch of patches, in the dataset's frame.

    `head_deg` is the (N, 2) head pose in that frame too, with NaN where it is unknown. The network
    runs in fp32, so that no result depends on the rest of the batch.
    """
    left_eyes = torch.from_numpy(mirror_images(patches, view.is_right)).to(network.device)
    images = to_input(left_eyes)
    pose_deg = None if head_deg is None else images.new_tensor(view.gaze_to_model(head_deg))
    prediction = predict_images(network.eval(), images, pose_deg)
    gaze_deg, sigma_deg, landmarks_px = (part.double().cpu().numpy() for part in prediction)
    return Estimates(
        gaze_deg=view.gaze_from_model(gaze_deg),
        sigma_deg=view.sigma_from_model(sigma_deg),
        landmarks_px=mirror_landmarks(landmarks_px, view.is_right),
    )


def estimate(
    network: GazeNetwork, store: Store, rows: Rows, *, landmarks: bool = False
) -> Estimates:
    """Estimate gaze for some rows of a store. Landmarks are kept only if they are asked for."""
    return estimate_store(partial(estimate_patches, network), store, rows, landmarks=landmarks)


def calibrate_sigma(network: GazeNetwork, store: Store, rows: Rows) -> None:
    """Scale sigma on each axis, so that a normal 90% interval holds 90% of these rows' errors."""
    estimates = estimate(network, store, rows)
    errors_deg = np.abs(estimates.gaze_deg - store.gaze_deg[rows])
    sigmas_needed = np.quantile(errors_deg / estimates.sigma_deg, COVERAGE, axis=0)
    network.sigma_scale *= network.sigma_scale.new_tensor(sigmas_needed / SIGMAS_FOR_COVERAGE)
