"""Pass an eye patch through a simulated camera, from a sharp one to a poor webcam.

Blur, noise, sharpening and JPEG happen at the camera's own resolution. The patch is then enlarged
and equalised, as a real one is when it is cut from a frame.
"""

import cv2
import numpy as np
from numpy.random import Generator

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import HEIGHT_PX, WIDTH_PX, Image, equalise

_SIZE_PX = (WIDTH_PX, HEIGHT_PX)
_DOWN, _ACROSS = np.meshgrid(
    np.linspace(-1, 1, HEIGHT_PX, dtype=np.float32),
    np.linspace(-1, 1, WIDTH_PX, dtype=np.float32),
    indexing="ij",
)

_POOR_CHANCE = 0.3
# A camera's pixels for each of the patch's. To a poor one, an eye is 16 to 38 px wide.
_POOR_SCALES, _GOOD_SCALES = (0.22, 0.52), (0.55, 1.0)
_POOR_NOISE, _GOOD_NOISE = 6, 3  # the highest standard deviation, in grey levels
_HAIR_CHANCE = 0.15
_SHARPENING_CHANCE = 0.5
_JPEG_CHANCE = 0.4
# Many datasets have 60×36 crops, which leave this many rows empty at a patch's top and bottom.
_SHORT_CROP_CHANCE, _SHORT_CROP_ROWS = 0.25, 3


def photograph(patch: Floats, rng: Generator) -> Image:
    """Return what a random camera makes of an (H, W) patch of float32 grey levels, 0 to 255."""
    is_poor = rng.uniform() < _POOR_CHANCE
    scale = rng.uniform(*(_POOR_SCALES if is_poor else _GOOD_SCALES))
    sensed = _sense(
        _light_unevenly(patch, rng), scale, _POOR_NOISE if is_poor else _GOOD_NOISE, rng
    )
    image = cv2.resize(_process(sensed, rng), _SIZE_PX)
    if rng.uniform() < _SHORT_CROP_CHANCE:
        image[:_SHORT_CROP_ROWS] = image[_SHORT_CROP_ROWS]
        image[-_SHORT_CROP_ROWS:] = image[-_SHORT_CROP_ROWS - 1]
    return equalise(image)


def _light_unevenly(patch: Floats, rng: Generator) -> Floats:
    """Brighten one side, and sometimes draw a hair across the eye."""
    lit: Floats = patch * (
        1 + rng.uniform(-0.25, 0.25) * _ACROSS + rng.uniform(-0.18, 0.18) * _DOWN
    )
    if rng.uniform() < _HAIR_CHANCE:
        start_px, end_px = rng.integers(_SIZE_PX, size=(2, 2)).tolist()
        cv2.line(lit, start_px, end_px, rng.uniform(0, 255), int(rng.integers(1, 3)))
    return lit


def _sense(image: Floats, scale: float, most_noise: float, rng: Generator) -> Floats:
    """Blur by the lens, sample at the sensor's resolution, and add its noise."""
    blur_px = (0.25 + 0.35 * rng.uniform() ** 2) / scale
    blurred = cv2.GaussianBlur(image, (0, 0), blur_px)
    sampled = cv2.resize(blurred, (round(scale * WIDTH_PX), round(scale * HEIGHT_PX)))
    noise = 0.3 + most_noise * rng.uniform() ** 2
    return np.asarray(sampled + noise * rng.standard_normal(sampled.shape, np.float32))


def _process(image: Floats, rng: Generator) -> Image:
    """Sharpen, expose and compress, as a camera's software does."""
    if rng.uniform() < _SHARPENING_CHANCE:
        image = image + rng.uniform(0, 2) * (image - cv2.GaussianBlur(image, (0, 0), 1))
    exposed = cv2.convertScaleAbs(np.maximum(image, 0), alpha=rng.uniform(0.5, 1.1))
    if rng.uniform() >= _JPEG_CHANCE:
        return np.asarray(exposed, np.uint8)
    quality = int(rng.uniform(60, 98))
    _, jpeg = cv2.imencode(".jpg", exposed, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.uint8)
