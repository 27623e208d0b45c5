"""Random changes to a whole batch at once, on the device that trains.

Labels move with the image, and a rotation turns the gaze too.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gazeline.geometry.angles import Floats, roll
from gazeline.geometry.mirroring import View, mirror_landmarks
from gazeline.storage.settings import Augment
from gazeline.training.data import Batch

_CHANCE = 0.25  # of each change that destroys detail


def augment(batch: Batch, settings: Augment, rng: np.random.Generator) -> Batch:
    """Move each eye, then apply the paper's five changes. `batch` itself is left as it is."""
    moved = _move(batch, settings, rng)
    images = moved.images
    for change in (_occlude, _downscale, _blur):
        chosen = torch.from_numpy(np.flatnonzero(rng.uniform(size=len(images)) < _CHANCE))
        if len(chosen):
            images[chosen] = change(images[chosen], settings, rng)
    gain, offset = images.new_tensor(rng.uniform(-1, 1, (2, len(images), 1, 1, 1)))
    gain = 1 + settings.contrast * gain
    images.mul_(gain).add_((1 - gain) / 2 + settings.brightness * offset).clamp_(0, 1)
    return moved


def mirror_some(batch: Batch, rng: np.random.Generator) -> Batch:
    """Show half of the eyes as their mirror images."""
    mirrored, synthetic = rng.uniform(size=len(batch.images)) < 0.5, len(batch.radius_px)
    chosen = torch.tensor(mirrored, device=batch.images.device)[:, None, None, None]
    view, synthetic_view = (View(x, np.zeros(len(x))) for x in (mirrored, mirrored[:synthetic]))
    return replace(
        batch,
        images=torch.where(chosen, batch.images.flip(-1), batch.images),
        gaze_deg=view.gaze_to_model(batch.gaze_deg),
        landmarks_px=mirror_landmarks(batch.landmarks_px, synthetic_view.is_right),
        mirrored=mirrored,
    )


def _move(batch: Batch, settings: Augment, rng: np.random.Generator) -> Batch:
    count, synthetic = len(batch.images), len(batch.radius_px)
    roll_deg = settings.rotation_deg * rng.uniform(-1, 1, count)
    scale = 1 + settings.scale * rng.uniform(-1, 1, count)
    cos, sin = scale * np.cos(np.radians(roll_deg)), scale * np.sin(np.radians(roll_deg))
    linear = np.stack([cos, -sin, sin, cos], -1).reshape(count, 2, 2)
    centre_px = (_size_px(batch.images) - 1) / 2
    shift_px = centre_px - linear @ centre_px + settings.shift_px * rng.uniform(-1, 1, (count, 2))
    return replace(
        batch,
        images=_warp(batch.images, linear, shift_px),
        gaze_deg=roll(batch.gaze_deg, roll_deg),
        landmarks_px=batch.landmarks_px @ linear[:synthetic].mT + shift_px[:synthetic, None],
        radius_px=batch.radius_px * scale[:synthetic],
    )


def _warp(images: Tensor, linear: Floats, shift_px: Floats) -> Tensor:
    """Send each point p to `linear @ p + shift_px`."""
    inverse, centre_px = np.linalg.inv(linear), (_size_px(images) - 1) / 2
    # grid_sample wants the source of each pixel, from -1 at the first centre to 1 at the last.
    matrix = np.concatenate([inverse, -inverse @ shift_px[..., None]], -1) / centre_px[:, None]
    matrix[..., 2] -= 1
    x_px, y_px = _pixels(images)
    per_x, per_y, origin = images.new_tensor(matrix[..., None, None, :]).unbind(-1)
    grid = (per_x * x_px + origin + per_y * y_px).permute(0, 2, 3, 1)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=True)


def _occlude(images: Tensor, settings: Augment, rng: np.random.Generator) -> Tensor:
    x_px, y_px = _pixels(images)
    for _ in range(settings.lines):
        draws = rng.uniform(
            0, [*_size_px(images), *_size_px(images), 1, 1], (len(images), 1, 1, 1, 6)
        )
        from_x, from_y, to_x, to_y, shade, width = images.new_tensor(draws).unbind(-1)
        x, y, span_x, span_y = x_px - from_x, y_px - from_y, to_x - from_x, to_y - from_y
        along = ((x * span_x + y * span_y) / (span_x**2 + span_y**2 + 1e-6)).clamp(0, 1)
        apart_px = torch.hypot(x - along * span_x, y - along * span_y)
        images = images.lerp(shade, (1 + width - apart_px).clamp(0, 1))
    return images


def _downscale(images: Tensor, settings: Augment, rng: np.random.Generator) -> Tensor:
    """One factor for all, since a batch has one size."""
    small_px = (
        np.rint(_size_px(images)[::-1] / rng.uniform(1, settings.downscale)).astype(int).tolist()
    )
    small = functional.interpolate(images, small_px, mode="bilinear", antialias=True)
    return functional.interpolate(small, images.shape[2:], mode="bilinear")


def _blur(images: Tensor, settings: Augment, rng: np.random.Generator) -> Tensor:
    """A Gaussian of each image's own width, as one matrix for its rows and one for its columns."""
    if not settings.blur_px:
        return images
    sigma_px = images.new_tensor(settings.blur_px * rng.uniform(0.3, 1, (len(images), 1, 1, 1)))
    across, down = (
        # The cap keeps far tails away from subnormal numbers, which are very slow.
        (-0.5 * ((places_px - places_px.T) / sigma_px).square().clamp(max=60)).softmax(-1)
        for places_px in _pixels(images)
    )
    return down @ images @ across.mT


def _size_px(images: Tensor) -> Floats:
    return np.array([images.shape[-1], images.shape[-2]], float)


def _pixels(images: Tensor) -> tuple[Tensor, Tensor]:
    """The (1, W) x and the (H, 1) y of the pixels."""
    x_px, y_px = (torch.arange(float(size), device=images.device) for size in _size_px(images))
    return x_px[None], y_px[:, None]
