"""Faces of any size, by showing a detector of large ones ever smaller windows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gazeline.errors import UnusableError
from gazeline.faces.landmarker import Landmarker, Window
from gazeline.faces.mesh import FACE_HEIGHT_MM, Mesh, distance
from gazeline.geometry.patch import Crop, Image

SAME_FACE = 0.4  # a smaller `distance` than this
MIN_PRESENCE = 0.5

_MIN_NEW_PRESENCE = 0.9
_SMALLEST_SIDE_PX = 320  # in which a face 45 px high is found; its eyes are too small to read
_MAX_ZOOM = 16
_OVERLAP = 0.3  # as wide as any face that the level above would miss
_PASSES = 3
_BYSTANDER = 0.7  # the most of their size, against the main face's
_MAX_DISPUTE_DEG = 30


def levels(width_px: int, height_px: int) -> list[list[Window]]:
    """Windows that cover an image, from the whole of it down, each level about half the last."""
    whole_px = max(width_px, height_px)
    zoom = min(max(whole_px / _SMALLEST_SIDE_PX, 1), _MAX_ZOOM)
    sides_px = np.geomspace(whole_px, whole_px / zoom, 1 + math.ceil(math.log(zoom, 2.2)))
    return [
        [
            Window(left_px, top_px, side_px)
            for top_px in _starts_px(height_px, side_px)
            for left_px in _starts_px(width_px, side_px)
        ]
        for side_px in map(round, sides_px)
    ]


def around(region: Crop) -> Window:
    side_px = round(3 * FACE_HEIGHT_MM * region.px_per_mm)
    left_px, top_px = (round(middle_px - side_px / 2) for middle_px in region.centre_px)
    return Window(left_px, top_px, side_px)


def new_faces(
    landmarker: Landmarker, image: Image, windows: Iterable[Window], known: Sequence[Crop] = ()
) -> list[Mesh]:
    """Those in `windows` that are not `known` and have an eye in the image, the largest first."""
    found, taken = [], list(known)

    def is_new(region: Crop) -> bool:
        return all(distance(region, other) >= SAME_FACE for other in taken)

    for window in windows:
        for region in filter(is_new, landmarker.detect(image, window)):
            # One pass is enough to dismiss most of the detector's mistakes.
            if not is_face(mesh := landmarker.mesh(image, region), image):
                continue
            mesh = landmarker.mesh(image, mesh.region, _PASSES - 1)
            if not (is_face(mesh, image, _MIN_NEW_PRESENCE) and is_new(mesh.region)):
                continue
            # A hand can pass for a face with either network, but they seldom agree on its roll.
            if any(_agree(mesh.region, x) for x in landmarker.detect(image, around(mesh.region))):
                found.append(_right_way_up(landmarker, image, mesh))
                taken.append(mesh.region)
    return sorted(found, key=lambda mesh: -mesh.region.px_per_mm)


def all_faces(landmarker: Landmarker, image: Image) -> list[Mesh]:
    windows = (window for level in levels(*image.shape[1::-1]) for window in level)
    return new_faces(landmarker, image, windows)


def only_face(landmarker: Landmarker, image: Image) -> Mesh:
    """The one whom a photograph is of. Much smaller faces are not even looked for."""
    for level in levels(*image.shape[1::-1]):
        if found := new_faces(landmarker, image, level):
            if found[1:] and found[1].region.px_per_mm > _BYSTANDER * found[0].region.px_per_mm:
                raise UnusableError("two faces of like size")
            return found[0]
    raise UnusableError("no face found")


def is_face(mesh: Mesh, image: Image, min_presence: float = MIN_PRESENCE) -> bool:
    return mesh.presence > min_presence and any(mesh.shows(eye, image) for eye in ("left", "right"))


def _right_way_up(landmarker: Landmarker, image: Image, mesh: Mesh) -> Mesh:
    """Both networks see an upright face in one that is upside down, but less surely."""
    turned = landmarker.mesh(image, replace(mesh.region, roll_deg=mesh.region.roll_deg + 180), 2)
    if turned.presence > mesh.presence and is_face(turned, image):
        return turned
    return mesh


def _agree(first: Crop, second: Crop) -> bool:
    turn_deg = math.remainder(first.roll_deg - second.roll_deg, 360)
    return distance(first, second) < SAME_FACE and abs(turn_deg) < _MAX_DISPUTE_DEG


def _starts_px(length_px: int, side_px: int) -> list[int]:
    if side_px >= length_px:
        return [(length_px - side_px) // 2]
    steps = math.ceil((length_px - side_px) / ((1 - _OVERLAP) * side_px))
    return [round(start_px) for start_px in np.linspace(0, length_px - side_px, steps + 1)]
