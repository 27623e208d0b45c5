"""Random changes to a batch. Labels move with the image, and a rotation turns the gaze too."""

import cv2
import numpy as np

from gazeline.geometry.angles import Floats, roll
from gazeline.geometry.patch import CENTRE_PX, HEIGHT_PX, WIDTH_PX, Image
from gazeline.storage.settings import Augment
from gazeline.training.batches import Batch

_SIZE_PX = (WIDTH_PX, HEIGHT_PX)
_CHANCE = 0.25  # of each change that destroys detail


def augment(batch: Batch, settings: Augment, rng: np.random.Generator) -> Batch:
    count, synthetic = len(batch.patches), len(batch.radius_px)
    roll_deg = settings.rotation_deg * rng.uniform(-1, 1, count)
    scale = 1 + settings.scale * rng.uniform(-1, 1, count)
    cos, sin = scale * np.cos(np.radians(roll_deg)), scale * np.sin(np.radians(roll_deg))
    linear = np.stack([cos, -sin, sin, cos], -1).reshape(count, 2, 2)
    shift_px = CENTRE_PX - linear @ CENTRE_PX + settings.shift_px * rng.uniform(-1, 1, (count, 2))

    matrices = np.concatenate([linear, shift_px[..., None]], -1)
    patches = [
        _degrade(_warp(patch, matrix), settings, rng)
        for patch, matrix in zip(batch.patches, matrices, strict=True)
    ]
    return Batch(
        patches=np.stack(patches),
        gaze_deg=roll(batch.gaze_deg, roll_deg),
        landmarks_px=batch.landmarks_px @ linear[:synthetic].mT + shift_px[:synthetic, None],
        radius_px=batch.radius_px * scale[:synthetic],
    )


def _warp(patch: Image, matrix: Floats) -> Image:
    warped = cv2.warpAffine(patch, matrix, _SIZE_PX, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8)


def _degrade(patch: cv2.typing.MatLike, settings: Augment, rng: np.random.Generator) -> Image:
    """The paper's five: occluding lines, lost resolution, blur, contrast and brightness."""
    occlude, downscale, blur = rng.uniform(size=3) < _CHANCE
    for _ in range(settings.lines if occlude else 0):
        start_px, end_px = rng.integers(0, _SIZE_PX, (2, 2)).tolist()
        shade, width_px = rng.integers([0, 1], [256, 4]).tolist()
        cv2.line(patch, start_px, end_px, shade, width_px, cv2.LINE_AA)
    if downscale:
        small_px = np.rint(np.divide(_SIZE_PX, rng.uniform(1, settings.downscale))).astype(int)
        small = cv2.resize(patch, small_px.tolist(), interpolation=cv2.INTER_AREA)
        patch = cv2.resize(small, _SIZE_PX, interpolation=cv2.INTER_CUBIC)
    if blur and settings.blur_px:
        patch = cv2.GaussianBlur(patch, (0, 0), settings.blur_px * rng.uniform(0.3, 1))
    gain = 1 + settings.contrast * rng.uniform(-1, 1)
    offset = 127.5 * (1 - gain) + 255 * settings.brightness * rng.uniform(-1, 1)
    return np.asarray(cv2.addWeighted(patch, gain, patch, 0, offset), np.uint8)
