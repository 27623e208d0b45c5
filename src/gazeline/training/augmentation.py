"""Augment a whole batch at once, on the device that trains.

The labels move with the image, and a rotation turns the gaze too. Mixup is in `training.data`.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gazeline.geometry.angles import Floats, roll
from gazeline.geometry.mirroring import mirror_gaze, mirror_images, mirror_landmarks
from gazeline.models.compute import upload
from gazeline.storage.config.settings import Augment
from gazeline.training.camera import photograph
from gazeline.training.data import Batch
from gazeline.training.redirection import Redirection

_DEGRADE_CHANCE = 0.25  # for each change that destroys detail, so that many images stay sharp
_SECOND_CAMERA_CHANCE = 0.3  # for an eye that has been through one already, as every real eye has

# An estimated head pose errs by an amount of each person's own, and by more in each frame.
_PERSON_POSE_SD_DEG = (4.0, 2.0)
_FRAME_POSE_SD_DEG = 2.0
_POSE_DROPOUT = 0.3  # so that the network also works without head pose


def augment(batch: Batch, settings: Augment, rng: np.random.Generator) -> Batch:
    """Return a randomly changed copy of a batch.

    Some real eyes are redirected, and each eye is shifted, scaled and rotated. Then comes either a
    simulated camera, or the paper's five changes: occluding lines, downscaling, blur, contrast and
    brightness.
    """
    moved = _random_warp(batch, settings, rng)
    images = moved.images
    if settings.camera:
        _photograph(images, batch.synthetic_count if batch.before_camera else 0, rng)
        return moved

    for degrade in (_occlude, _downscale, _blur):
        chosen = upload(np.flatnonzero(rng.uniform(size=len(images)) < _DEGRADE_CHANCE), images)
        if len(chosen):
            images[chosen] = degrade(images[chosen], settings, rng)

    contrast, brightness = upload(rng.uniform(-1, 1, (2, len(images), 1, 1, 1)), images)
    gain = 1 + settings.contrast * contrast
    offset = (1 - gain) / 2 + settings.brightness * brightness  # the gain leaves mid-grey as it is
    images.mul_(gain).add_(offset).clamp_(0, 1)
    return moved


def random_mirror(batch: Batch, rng: np.random.Generator) -> Batch:
    """Return a copy of a batch in which about half of the eyes are mirrored, labels and all."""
    chosen = batch.alike_in_groups(rng.uniform(size=len(batch.images)) < 0.5)
    return replace(
        batch,
        images=mirror_images(batch.images, upload(chosen, batch.images)),
        gaze_deg=mirror_gaze(batch.gaze_deg, chosen),
        head_deg=mirror_gaze(batch.head_deg, chosen),
        landmarks_px=mirror_landmarks(batch.landmarks_px, chosen[: batch.synthetic_count]),
        mirrored=chosen,
    )


def noisy_head_pose(batch: Batch, rng: np.random.Generator) -> Floats:
    """Return the (N, 2) head pose as a face tracker would give it, and NaN for some of the eyes."""
    shape = batch.head_deg.shape
    person_error_deg = batch.alike_in_groups(rng.normal(0, _PERSON_POSE_SD_DEG, shape))
    head_deg = batch.head_deg + person_error_deg + rng.normal(0, _FRAME_POSE_SD_DEG, shape)
    head_deg[batch.alike_in_groups(rng.uniform(size=len(head_deg)) < _POSE_DROPOUT)] = np.nan
    return np.asarray(head_deg)


def _photograph(images: Tensor, raw_count: int, rng: np.random.Generator) -> None:
    """Put the first `raw_count` images and some others through a simulated camera, in place."""
    chosen = rng.uniform(size=len(images)) < _SECOND_CAMERA_CHANCE
    chosen[:raw_count] = True
    patches = 255 * images[:, 0].cpu().numpy()
    for number in np.flatnonzero(chosen):
        patches[number] = photograph(patches[number], rng)
    images[:, 0] = upload(patches / 255, images)


def _random_warp(batch: Batch, settings: Augment, rng: np.random.Generator) -> Batch:
    """Redirect some real eyes. Then rotate and scale each image about its centre, and shift it."""
    count = len(batch.images)
    roll_deg = settings.rotation_deg * rng.uniform(-1, 1, count)
    scale = 1 + settings.scale * batch.alike_in_groups(rng.uniform(-1, 1, count))
    cos, sin = scale * np.cos(np.radians(roll_deg)), scale * np.sin(np.radians(roll_deg))
    linear = np.stack([cos, -sin, sin, cos], -1).reshape(count, 2, 2)
    centre_px = (_size_px(batch.images) - 1) / 2
    shift_px = centre_px - linear @ centre_px + settings.shift_px * rng.uniform(-1, 1, (count, 2))
    grid, gaze_deg = _affine_grid(batch.images, linear, shift_px), batch.gaze_deg
    if settings.redirect_deg:
        # It shares one resampling with the rest, so that no blur gives a redirected eye away.
        is_real = np.arange(count) >= batch.synthetic_count
        redirection = Redirection.random(is_real, settings.redirect_deg, rng)
        x_px, y_px = (upload(centre_px, grid) * (grid + 1)).unbind(-1)
        grid[..., 1] += redirection.source_offsets_px(x_px, y_px) / centre_px[1]
        gaze_deg = gaze_deg + np.outer(redirection.pitch_deg, [1, 0])
    synthetic = slice(batch.synthetic_count)
    return replace(
        batch,
        images=functional.grid_sample(
            batch.images, grid, padding_mode="border", align_corners=True
        ),
        gaze_deg=roll(gaze_deg, roll_deg),
        head_deg=roll(batch.head_deg, roll_deg),
        landmarks_px=batch.landmarks_px @ linear[synthetic].mT + shift_px[synthetic, None],
        radius_px=batch.radius_px * scale[synthetic],
    )


def _affine_grid(images: Tensor, linear: Floats, shift_px: Floats) -> Tensor:
    """Return the (N, H, W, 2) grid that sends each point p to `linear @ p + shift_px`."""
    inverse = np.linalg.inv(linear)
    centre_px = (_size_px(images) - 1) / 2
    # grid_sample wants the source of each pixel, from -1 at the first centre to 1 at the last.
    matrix = np.concatenate([inverse, -inverse @ shift_px[..., None]], -1) / centre_px[:, None]
    matrix[..., 2] -= 1
    x_px, y_px = _pixel_grid(images)
    per_x, per_y, origin = upload(matrix[..., None, None, :], images).unbind(-1)
    return (per_x * x_px + origin + per_y * y_px).permute(0, 2, 3, 1)


def _occlude(images: Tensor, settings: Augment, rng: np.random.Generator) -> Tensor:
    """Draw antialiased lines between random points, each in its own shade and thickness."""
    x_px, y_px = _pixel_grid(images)
    width_px, height_px = _size_px(images)
    highest = [width_px, height_px, width_px, height_px, 1, 1]
    for _ in range(settings.lines):
        draws = upload(rng.uniform(0, highest, (len(images), 1, 1, 1, len(highest))), images)
        start_x, start_y, end_x, end_y, shade, thickness = draws.unbind(-1)
        x, y = x_px - start_x, y_px - start_y
        span_x, span_y = end_x - start_x, end_y - start_y
        # This is how far along the line its nearest point to each pixel lies, from 0 to 1.
        along = ((x * span_x + y * span_y) / (span_x**2 + span_y**2 + 1e-6)).clamp(0, 1)
        distance_px = torch.hypot(x - along * span_x, y - along * span_y)
        images = images.lerp(shade, (1 + thickness - distance_px).clamp(0, 1))
    return images


def _downscale(images: Tensor, settings: Augment, rng: np.random.Generator) -> Tensor:
    """Shrink the images and enlarge them again, all by one factor, since a batch has one size."""
    factor = rng.uniform(1, settings.downscale)
    small_size = [round(side / factor) for side in images.shape[2:]]
    small = functional.interpolate(images, small_size, mode="bilinear", antialias=True)
    return functional.interpolate(small, images.shape[2:], mode="bilinear")


def _blur(images: Tensor, settings: Augment, rng: np.random.Generator) -> Tensor:
    """Blur each image with a Gaussian of its own width, as two matrix products."""
    if not settings.blur_px:
        return images
    sigma_px = upload(settings.blur_px * rng.uniform(0.3, 1, (len(images), 1, 1, 1)), images)
    x_px, y_px = _pixel_grid(images)
    return _blur_matrix(y_px, sigma_px) @ images @ _blur_matrix(x_px, sigma_px).mT


def _blur_matrix(positions_px: Tensor, sigma_px: Tensor) -> Tensor:
    squared = ((positions_px - positions_px.T) / sigma_px).square()
    # The cap keeps far tails away from subnormal numbers, which are very slow.
    return (-0.5 * squared.clamp(max=60)).softmax(-1)


def _size_px(images: Tensor) -> Floats:
    """Return the images' width and height."""
    return np.array([images.shape[-1], images.shape[-2]], float)


def _pixel_grid(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (1, W) x and the (H, 1) y of the pixels."""
    width_px, height_px = _size_px(images).tolist()
    x_px = torch.arange(width_px, device=images.device)
    y_px = torch.arange(height_px, device=images.device)
    return x_px[None], y_px[:, None]
