"""This module takes a face from its eyes' own gaze to its result: corrected, smoothed and aimed.

These steps need no image. So a folder's videos are read only once, although each one's corrections
are not known until its end.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from gazeline.geometry.screen import Screen
from gazeline.inference.face_gaze import FaceGaze, Ray, combine_eyes, direction_cells, screen_cells
from gazeline.inference.profile import Correction, correct_eyes


def with_gaze(
    face: FaceGaze,
    corrections: Mapping[str, Correction],
    smooth: Callable[[Ray], Ray] | None,
    screen: Screen | None,
) -> FaceGaze:
    """Fill in a face's directions and its point on the screen, and decide whether it is valid.

    Args:
        face: A face with its `eyes` as the model saw them, and a `note` if they are in doubt.
        corrections: The correction of each eye, by its side. There may be none.
        smooth: A filter, which is given the ray only if it is not in doubt.
        screen: The screen, if there is one.
    """
    eyes, note = face.eyes, face.note
    ray = raw_ray = combine_eyes(eyes)
    if corrections:
        eyes = correct_eyes(eyes, corrections)
        ray = combine_eyes(eyes)
    if smooth and note is None:
        ray = smooth(ray)
    cells: dict[str, Any] = direction_cells(ray, raw_ray, eyes)

    if screen:
        cells |= screen_cells(ray, raw_ray, screen)
        if note is None and not screen.is_seen_from(ray.origin_mm):
            note = "head behind the screen"
        if note is None and cells["x_px"] is None:
            note = "gaze misses the screen's plane"
    return replace(
        face, **cells, valid=note is None, note=note, calibrated=bool(corrections), eyes=eyes
    )
