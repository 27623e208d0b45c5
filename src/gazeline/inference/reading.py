"""From one face in a frame to where its eyes look."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gazeline.faces.pose import Face
from gazeline.geometry.angles import Floats, to_angles
from gazeline.geometry.mirroring import View
from gazeline.geometry.normalisation import Normalisation
from gazeline.geometry.patch import Image, cut_patch
from gazeline.inference.runtime import OnnxModel


@dataclass(frozen=True)
class Eye:
    """Or the whole face, for a model of faces.

    Its angles are the virtual camera's, in which a person's own error stays put as they move.
    """

    side: str  # left, right or face
    view: Normalisation
    gaze_deg: Floats  # (2,), unscaled
    sigma_deg: Floats  # (2,)
    landmarks_px: Floats  # (10, 2), in the frame; NaN if the model finds none


class Ray(NamedTuple):
    """In the camera's frame."""

    origin_mm: Floats
    gaze_deg: Floats
    sigma_deg: Floats


def read_eyes(model: OnnxModel, image: Image, face: Face, sides: Sequence[str]) -> list[Eye]:
    views = [face.view(None if side == "face" else side) for side in sides]
    patches = np.stack([cut_patch(image, view, model.patch) for view in views])
    estimates = model.estimate(patches, View(np.array(sides) == "right", np.zeros(len(sides))))
    return [
        Eye(
            side=side,
            view=view,
            gaze_deg=view.label_deg(view.direction(label_deg, model.convention)),
            sigma_deg=sigma_deg,
            landmarks_px=view.to_source(landmarks_px, model.patch),
        )
        for side, view, label_deg, sigma_deg, landmarks_px in zip(
            sides, views, *estimates, strict=True
        )
    ]


def ray_of(eyes: Sequence[Eye]) -> Ray:
    """Their mean, each weighted by one over its variance, with errors taken as independent.

    The origin is weighted alike, so that the ray still meets the point on which they converge.
    """
    rolls = View(np.zeros(len(eyes), bool), np.array([eye.view.roll_deg for eye in eyes]))
    variances = rolls.sigma_from_model(np.array([eye.sigma_deg for eye in eyes])) ** 2
    weights = 1 / variances.sum(1)
    weights /= weights.sum()
    return Ray(
        origin_mm=weights @ [eye.view.centre_mm for eye in eyes],
        gaze_deg=to_angles(weights @ [eye.view.direction(eye.gaze_deg) for eye in eyes]),
        sigma_deg=np.sqrt(weights**2 @ variances),
    )
