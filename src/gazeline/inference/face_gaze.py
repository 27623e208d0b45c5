"""This module turns one face in a frame into its eyes' gaze, and then into a row of the table."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gazeline.faces.pose import Face
from gazeline.geometry.angles import Floats, angular_error_deg, to_angles
from gazeline.geometry.mirroring import View
from gazeline.geometry.normalisation import (
    Normalisation,
    head_angles_deg,
    head_roll_deg,
    rescaled_deg,
)
from gazeline.geometry.patch import Image, Patch, cut_patch
from gazeline.geometry.screen import Screen, point_px, point_sigma_px
from gazeline.inference.runtime import OnnxModel
from gazeline.storage.tables.columns import ANGLES, PIXELS, named

type Cells = dict[str, float | None]  # values by the name of their column

_BATCH_SIZE = 8  # in patches; a larger batch is hardly quicker, and takes more memory


class Cutout(NamedTuple):
    """A cutout is what a model is shown of one eye or, if it is a model of faces, of one face."""

    side: str  # left, right or face
    view: Normalisation
    patch: Image
    head_deg: Floats  # (2,); like the gaze, as the patch's own virtual camera sees it


class Ray(NamedTuple):
    """A ray is a line of gaze in the camera's frame."""

    origin_mm: Floats  # (3,)
    gaze_deg: Floats  # (2,)
    sigma_deg: Floats  # (2,)


@dataclass(frozen=True)
class Eye:
    """An eye holds the model's answer for one patch. A model of faces has one, named `face`.

    Its angles are in its virtual camera, where a person's own error stays the same as they move.
    """

    side: str  # left, right or face
    view: Normalisation
    gaze_deg: Floats  # (2,), pitch and yaw, in the unscaled convention
    sigma_deg: Floats  # (2,)
    landmarks_px: Floats  # (10, 2), in the frame; NaN if the model finds none

    @cached_property
    def direction(self) -> Floats:
        """Return the (3,) unit vector of its gaze, in the camera's frame."""
        return self.view.direction(self.gaze_deg)

    @cached_property
    def ray(self) -> Ray:
        """Return its own line of gaze."""
        roll = View(np.zeros(1, bool), np.array([self.view.roll_deg]))
        (sigma_deg,) = roll.sigma_from_model(self.sigma_deg[None])
        return Ray(self.view.centre_mm, to_angles(self.direction), sigma_deg)


@dataclass(frozen=True)
class FaceGaze:
    """This is the result for one face in one frame. Whatever is not known is None.

    Each field but `eyes` is a column of the gaze table, which docs/video.md describes. Directions
    are in the camera's frame: pitch is positive up, and yaw is positive toward the image's left.
    """

    person: str
    track: int | None = None
    pitch_deg: float | None = None
    yaw_deg: float | None = None
    sigma_pitch_deg: float | None = None
    sigma_yaw_deg: float | None = None
    # The point on the screen, from its top left.
    x_px: float | None = None
    y_px: float | None = None
    sigma_x_px: float | None = None
    sigma_y_px: float | None = None
    valid: bool = False
    note: str | None = None  # why it is not valid
    blink: bool | None = None
    calibrated: bool = False  # whether a calibration has corrected it
    # The direction and the point before a profile and smoothing.
    raw_pitch_deg: float | None = None
    raw_yaw_deg: float | None = None
    raw_x_px: float | None = None
    raw_y_px: float | None = None
    # Each eye by itself. The sides are the person's own.
    left_pitch_deg: float | None = None
    left_yaw_deg: float | None = None
    left_sigma_pitch_deg: float | None = None
    left_sigma_yaw_deg: float | None = None
    right_pitch_deg: float | None = None
    right_yaw_deg: float | None = None
    right_sigma_pitch_deg: float | None = None
    right_sigma_yaw_deg: float | None = None
    head_pitch_deg: float | None = None
    head_yaw_deg: float | None = None
    head_roll_deg: float | None = None
    # Where the gaze starts, for a face of average size.
    origin_x_mm: float | None = None
    origin_y_mm: float | None = None
    origin_z_mm: float | None = None
    # The point between the eyes, in the image.
    face_x_px: float | None = None
    face_y_px: float | None = None
    eyes: Sequence[Eye] = field(default=(), repr=False, compare=False)


def cut_eyes(image: Image, face: Face, sides: Sequence[str], patch: Patch) -> list[Cutout]:
    """Cut a normalised patch for each of `sides`, which are left, right or face."""
    cutouts = []
    for side in sides:
        view = face.view(None if side == "face" else side)
        head_deg = head_angles_deg(view.rotation @ face.head.rotation)
        cutouts.append(Cutout(side, view, cut_patch(image, view, patch), head_deg))
    return cutouts


def estimate_eyes(model: OnnxModel, cutouts: Iterable[Cutout]) -> Iterator[Eye]:
    """Yield the model's answer for each cutout. They may be of many faces and frames."""
    for batch in itertools.batched(cutouts, _BATCH_SIZE, strict=False):
        sides, views, patches, head_deg = zip(*batch, strict=True)
        level = View(np.array(sides) == "right", roll_deg=np.zeros(len(sides)))
        estimates = model.estimate(np.array(patches), level, np.array(head_deg))
        for index, (side, view) in enumerate(zip(sides, views, strict=True)):
            gaze_deg = estimates.gaze_deg[index]
            if model.convention == "scaled":
                gaze_deg = rescaled_deg(gaze_deg, 1 / view.zoom)
            landmarks_px = view.to_source(estimates.landmarks_px[index], model.patch)
            yield Eye(side, view, gaze_deg, estimates.sigma_deg[index], landmarks_px)


def combine_eyes(eyes: Sequence[Eye]) -> Ray:
    """Return the eyes' inverse-variance weighted mean, with their errors taken as independent.

    The origin has the same weights, so that the ray still meets the point on which they converge.
    """
    variances = np.square([eye.ray.sigma_deg for eye in eyes])
    weights = 1 / variances.sum(axis=1)
    weights /= weights.sum()
    return Ray(
        origin_mm=weights @ [eye.view.centre_mm for eye in eyes],
        gaze_deg=to_angles(weights @ [eye.direction for eye in eyes]),
        sigma_deg=np.sqrt(weights**2 @ variances),
    )


def disagreement_deg(first: Eye, second: Eye) -> float:
    """Return the angle between two eyes' directions, beyond what their vergence may explain.

    Eyes may be parallel, or converge on something as near as the camera. In that case they have
    the same angles in their virtual cameras.
    """
    angles_deg = angular_error_deg(
        [first.ray.gaze_deg, first.gaze_deg], [second.ray.gaze_deg, second.gaze_deg]
    )
    return float(angles_deg.min())


def head_cells(face: Face) -> Cells:
    """Return the fields of `FaceGaze` that say where the head is and how it is turned."""
    cells = _cells(named("head_"), head_angles_deg(face.head.rotation))
    cells["head_roll_deg"] = head_roll_deg(face.head.rotation)
    return cells | _cells(named("face_", PIXELS), face.points_px[:4].mean(axis=0))


def direction_cells(ray: Ray, raw_ray: Ray, eyes: Sequence[Eye]) -> Cells:
    """Return the fields of `FaceGaze` that hold the gaze's origin and directions."""
    cells = _cells(["origin_x_mm", "origin_y_mm", "origin_z_mm"], ray.origin_mm)
    cells |= _ray_cells("", ray)
    cells |= _cells(named("raw_"), raw_ray.gaze_deg)
    for eye in eyes:
        if eye.side != "face":
            cells |= _ray_cells(f"{eye.side}_", eye.ray)
    return cells


def screen_cells(ray: Ray, raw_ray: Ray, screen: Screen) -> Cells:
    """Return the fields of `FaceGaze` that say where the gaze meets the screen's plane."""
    projection, raw_projection = screen.projection(np.stack([ray.origin_mm, raw_ray.origin_mm]))
    cells = _cells(PIXELS, point_px(projection, ray.gaze_deg))
    cells |= _cells(
        named("sigma_", PIXELS), point_sigma_px(projection, ray.gaze_deg, ray.sigma_deg)
    )
    cells |= _cells(named("raw_", PIXELS), point_px(raw_projection, raw_ray.gaze_deg))
    return cells


def _ray_cells(prefix: str, ray: Ray) -> Cells:
    direction = _cells(named(prefix, ANGLES), ray.gaze_deg)
    return direction | _cells(named(f"{prefix}sigma_", ANGLES), ray.sigma_deg)


def _cells(names: Sequence[str], values: ArrayLike) -> Cells:
    """Pair names with values, and put None in place of a value that is not finite."""
    pairs = zip(names, np.asarray(values, float).tolist(), strict=True)
    return {name: value if math.isfinite(value) else None for name, value in pairs}
