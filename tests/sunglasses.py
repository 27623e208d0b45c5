"""No photograph of sunglasses is at hand, so this paints them on a real face."""

from typing import NamedTuple

import cv2
import numpy as np

GAMMA = 2.2


class Lens(NamedTuple):
    """A lens passes one share of the light behind it, and reflects another of that in front."""

    passed: float
    reflected: float
    tint: tuple = (1, 1, 1)


OPAQUE = {
    "black": Lens(0, 0.04),
    "brown": Lens(0.02, 0.04, (1, 0.7, 0.4)),
    "silver mirror": Lens(0.02, 0.6),
    "blue mirror": Lens(0.02, 0.6, (0.4, 0.7, 1)),
}
SEE_THROUGH = {"clear": Lens(0.9, 0.02), "lightly tinted": Lens(0.4, 0.02, (1, 0.8, 0.6))}


def with_glasses(image, mesh, lens, scene, rng):
    """Return an RGB image with framed lenses on a face. They reflect a part of an RGB scene."""
    light = (image / np.float32(255)) ** GAMMA
    scene_light = (cv2.resize(scene, (320, 180), interpolation=cv2.INTER_AREA) / 255) ** GAMMA
    eyes_px = mesh.corners_px[:4].reshape(2, 2, 2).mean(axis=1)
    across_px = (eyes_px[1] - eyes_px[0]) / 63  # one millimetre
    down_px = np.array([-across_px[1], across_px[0]])
    # Each lens has its own coordinates, which go from -1 to 1.
    to_lens = np.linalg.inv(np.column_stack([27 * across_px, rng.uniform(18, 24) * down_px]))
    grid_px = np.indices(image.shape[:2])[::-1].transpose(1, 2, 0)
    middle_px, zoom, squareness = rng.uniform([130, 40, 2.2], [190, 130, 3.5])
    for eye_px, parallax_px in zip(eyes_px, (-20, 20), strict=True):
        in_lens = (grid_px - eye_px - 3 * down_px) @ to_lens.T
        radius = np.linalg.norm(in_lens, squareness, axis=-1, keepdims=True)
        in_scene_px = np.float32(zoom * in_lens + [middle_px + parallax_px, 90])
        reflection = cv2.remap(
            scene_light, in_scene_px, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
        )
        glass = (lens.passed * light + lens.reflected * reflection) * lens.tint
        light = np.where(radius < 1, glass, np.where(radius < 1.12, 0.01, light))
    painted = cv2.GaussianBlur(255 * light ** (1 / GAMMA), (0, 0), 0.6)
    return with_noise(painted, rng)


def with_noise(image, rng):
    """Return an image as bytes, with a camera's noise."""
    noise = rng.normal(0, 2, (*image.shape[:2], 1))
    return (image + noise).round().clip(0, 255).astype(np.uint8)
