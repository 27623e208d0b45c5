"""Place a screen in the camera's frame, from what a user knows of it, and guess the rest."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.geometry.camera import rotation_matrix
from gazeline.geometry.screen import Screen
from gazeline.media.camera_files import read_screen_pose

# Without better facts, the screen is a 15.6-inch laptop's, with the camera above its middle.
_GUESSED_DIAGONAL_MM = 396.0
_GUESSED_BEZEL_MM = 10.0
_PARALLEL_SCREEN = np.diag([-1.0, 1.0, -1.0])  # the rotation of one that faces as its camera does

# These limits catch sizes and positions in the wrong unit or order.
_MAX_PX_PER_MM = 25
_MAX_PIXEL_ASPECT = 1.2
_MIN_OFFSET_MM = 5


def place_screen(size_px: ArrayLike, size_mm: ArrayLike | None, pose: ArrayLike | None) -> Screen:
    """Return a screen in the camera's frame. `pose` is as `stated_pose` returns it."""
    size_px, size_mm = np.array(size_px), screen_size_mm(size_px, size_mm)
    if pose is None:
        top_left_mm = np.array([size_mm[0] / 2, _GUESSED_BEZEL_MM, 0])
        return Screen(size_px, size_mm, _PARALLEL_SCREEN, top_left_mm)
    rotation_vector, top_left_mm = np.array(pose)
    return Screen(size_px, size_mm, rotation_matrix(rotation_vector), top_left_mm)


def screen_size_mm(size_px: ArrayLike, size_mm: ArrayLike | None) -> Floats:
    """Return a screen's given size, once it is checked against its pixels, or else a guess."""
    size_px = np.array(size_px)
    if size_mm is None:
        return np.asarray(size_px * _GUESSED_DIAGONAL_MM / np.hypot(*size_px))
    size_mm = np.array(size_mm)
    mm_per_px = size_mm / size_px
    is_too_small = mm_per_px.min() < 1 / _MAX_PX_PER_MM
    if is_too_small or mm_per_px.max() > _MAX_PIXEL_ASPECT * mm_per_px.min():
        raise GazelineError(
            f"No screen of {size_px[0]:g}×{size_px[1]:g} pixels is "
            f"{size_mm[0]:g}×{size_mm[1]:g} mm. "
            "Give the width and then the height of its picture, in millimetres."
        )
    return size_mm


def stated_pose(camera_at_mm: Sequence[float] | None, file: Path | str | None) -> Floats | None:
    """Return the screen's (2, 3) rotation vector and top left corner, if either argument is given.

    Args:
        camera_at_mm: How far the camera is right of, below and, optionally, in front of the
            screen's top left corner. It faces the same way as the screen.
        file: A file with the pose of a tilted screen.
    """
    if camera_at_mm is not None and file is not None:
        raise GazelineError("The camera's place and the screen's pose say the same. Give one.")
    if file is not None:
        pose = read_screen_pose(Path(file))
    elif camera_at_mm is not None:
        right_mm, down_mm = camera_at_mm[:2]
        forward_mm = camera_at_mm[2] if len(camera_at_mm) == 3 else 0
        pose = np.array([[0, np.pi, 0], [right_mm, -down_mm, -forward_mm]])
    else:
        return None
    if 0 < np.abs(pose[1]).max() < _MIN_OFFSET_MM:
        raise GazelineError("The screen's position is within ±5, as in metres. Give millimetres.")
    return pose


def require_camera_near(camera_at_mm: Sequence[float], screen_mm: Floats) -> None:
    """Refuse a camera's place that is further from the screen's edge than the screen is long."""
    beyond_edge_mm = (np.abs(np.array(camera_at_mm[:2]) - screen_mm / 2) - screen_mm / 2).max()
    if beyond_edge_mm > screen_mm.max():
        raise GazelineError(
            f"The camera's place is {beyond_edge_mm:.0f} mm off the screen's edge. "
            "Give millimetres and not pixels or, if it is so far, give the screen's pose instead."
        )
