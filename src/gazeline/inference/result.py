"""One face in one frame, under the names of the gaze table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from gazeline.faces.pose import Face
from gazeline.geometry.normalisation import head_angles_deg, head_roll_deg
from gazeline.geometry.screen import Screen, point_px, point_sigma_px
from gazeline.inference.reading import Eye, Ray, ray_of
from gazeline.storage.tables.columns import ANGLES, PIXELS, named

Numbers = dict[str, float | None]


@dataclass(frozen=True)
class FaceGaze:
    """docs/video.md says what each is. What is not known is None."""

    person: str
    track: int | None = None
    pitch_deg: float | None = None
    yaw_deg: float | None = None
    sigma_pitch_deg: float | None = None
    sigma_yaw_deg: float | None = None
    x_px: float | None = None
    y_px: float | None = None
    sigma_x_px: float | None = None
    sigma_y_px: float | None = None
    valid: bool = False
    note: str | None = None
    blink: bool | None = None
    raw_pitch_deg: float | None = None
    raw_yaw_deg: float | None = None
    raw_x_px: float | None = None
    raw_y_px: float | None = None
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
    origin_x_mm: float | None = None
    origin_y_mm: float | None = None
    origin_z_mm: float | None = None
    face_x_px: float | None = None
    face_y_px: float | None = None
    eyes: Sequence[Eye] = field(default=(), repr=False, compare=False)  # no column


def face_numbers(face: Face) -> Numbers:
    rotation = face.head.rotation
    return (
        _numbers(named("head_"), head_angles_deg(rotation))
        | {"head_roll_deg": head_roll_deg(rotation)}
        | _numbers(named("face_", PIXELS), face.points_px[:4].mean(0))
    )


def gaze_numbers(ray: Ray, raw: Ray, eyes: Sequence[Eye], screen: Screen | None) -> Numbers:
    numbers = _numbers([f"origin_{axis}_mm" for axis in "xyz"], ray.origin_mm)
    numbers |= _numbers(named("raw_"), raw.gaze_deg)
    sides = {f"{eye.side}_": ray_of([eye]) for eye in eyes if eye.side != "face"}
    for prefix, each in (sides | {"": ray}).items():
        numbers |= _numbers(named(prefix, ANGLES), each.gaze_deg)
        numbers |= _numbers(named(f"{prefix}sigma_"), each.sigma_deg)
    if screen is not None:
        projection, raw_projection = screen.projection(np.stack([ray.origin_mm, raw.origin_mm]))
        numbers |= _numbers(PIXELS, point_px(projection, ray.gaze_deg))
        numbers |= _numbers(named("sigma_", PIXELS), point_sigma_px(projection, *ray[1:]))
        numbers |= _numbers(named("raw_", PIXELS), point_px(raw_projection, raw.gaze_deg))
    return numbers


def _numbers(names: Sequence[str], values: ArrayLike) -> Numbers:
    pairs = zip(names, np.asarray(values, float).tolist(), strict=True)
    return {name: value if np.isfinite(value) else None for name, value in pairs}
