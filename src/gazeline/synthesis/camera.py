"""From light to a patch, as a camera and its software do it."""

import cv2
import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import Image, equalise
from gazeline.synthesis.scene import Light
from gazeline.synthesis.shading import mottle


def photograph(image: Floats, light: Light, rng: np.random.Generator) -> Image:
    uneven = image * (1 + 0.06 * mottle(rng, 64))
    blurred = np.asarray(cv2.GaussianBlur(uneven, (0, 0), light.blur_px))
    encoded = np.maximum(blurred + light.noise * mottle(rng, 2), 0) ** 0.6
    sharpened = encoded + light.sharpening * (encoded - cv2.GaussianBlur(encoded, (0, 0), 1.5))
    exposed = np.clip(sharpened * (140 / np.median(sharpened[::4, ::4])), 0, 255)
    _, jpeg = cv2.imencode(
        ".jpg", exposed.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, light.jpeg_quality]
    )
    return equalise(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)))
