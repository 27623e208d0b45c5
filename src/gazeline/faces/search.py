"""This module finds faces of any size in one image.

The detector finds only faces that are large in its input, so it is shown a pyramid of ever smaller
windows. Each detection is then checked by the landmark network.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gazeline.errors import UnusableError
from gazeline.faces.mesh import EARS, FACE_HEIGHT_MM, FaceFinder, Mesh, Window, centre_distance
from gazeline.geometry.patch import Crop, Image

_SAME_FACE_DISTANCE = 0.4  # in face heights; two heads cannot be so near without one being hidden

# An ear or a curl of hair can pass for a small face. A head reaches this far from the point between
# its ears, in face heights, and an ear is a third as high as a face.
_HEAD_RADIUS = 0.55
_MAX_HEAD_PART_SIZE = 0.4

# A new face needs more confidence than one that is being followed.
_MIN_PRESENCE = 0.5
_MIN_NEW_PRESENCE = 0.9
_MAX_ROLL_DISAGREEMENT_DEG = 30

_SMALLEST_WINDOW_PX = 320  # it shows a face 45 px high, whose eyes are too small to read
_MAX_ZOOM = 16  # this bounds the number of windows in a very large photograph
_MAX_LEVEL_RATIO = 2.2
_WINDOW_OVERLAP = 0.3  # as wide as any face that the level above would miss

_MAX_BYSTANDER_SIZE = 0.7  # as a share of the main face's size


def all_faces(finder: FaceFinder, image: Image) -> list[Mesh]:
    """Return every face that has an eye in the image, the largest first."""
    return new_faces(finder, image, itertools.chain.from_iterable(window_pyramid(image)))


def only_face(finder: FaceFinder, image: Image) -> Mesh:
    """Return the face of the person whom a photograph is of, and ignore much smaller ones.

    Raises:
        UnusableError: There is no face, or there are two of similar size.
    """
    for level in window_pyramid(image):
        found = new_faces(finder, image, level)
        if not found:
            continue
        sizes = [mesh.region.px_per_mm for mesh in found]
        if len(found) > 1 and sizes[1] > _MAX_BYSTANDER_SIZE * sizes[0]:
            raise UnusableError("two faces of like size")
        return found[0]
    raise UnusableError("no face found")


def new_faces(
    finder: FaceFinder, image: Image, windows: Iterable[Window], known: Sequence[Mesh] = ()
) -> list[Mesh]:
    """Return the faces in `windows` that are not among the `known` ones, the largest first."""
    found, taken = [], list(known)
    for window in windows:
        for region in finder.detect(image, window):
            mesh = _verify_detection(finder, image, region, taken)
            if mesh is not None:
                found.append(_right_way_up(finder, image, mesh))
                taken.append(mesh)
    faces = [mesh for mesh in found if not is_part_of_head(mesh.region, found)]
    return sorted(faces, key=lambda mesh: -mesh.region.px_per_mm)


def is_face(mesh: Mesh, image: Image, min_presence: float = _MIN_PRESENCE) -> bool:
    """Return whether a mesh is confidently a face, with at least one eye inside the image."""
    return mesh.presence > min_presence and bool(mesh.eyes_inside(image))


def is_taken(region: Crop, taken: Sequence[Mesh]) -> bool:
    """Return whether `region` shows one of the `taken` faces, or a part of its head."""
    is_same_face = any(_is_same_face(region, mesh.region) for mesh in taken)
    return is_same_face or is_part_of_head(region, taken)


def is_part_of_head(region: Crop, faces: Iterable[Mesh]) -> bool:
    """Return whether `region` lies on the head of a much larger face, as its ear does."""
    for face in faces:
        is_small = region.px_per_mm < _MAX_HEAD_PART_SIZE * face.region.px_per_mm
        radius_px = _HEAD_RADIUS * FACE_HEIGHT_MM * face.region.px_per_mm
        middle_px = face.points_px[EARS, :2].mean(axis=0)
        if is_small and math.dist(region.centre_px, middle_px) < radius_px:
            return True
    return False


def window_pyramid(image: Image) -> list[list[Window]]:
    """Return levels of overlapping windows, each of which covers the image.

    The first level is the whole image, and each level's windows are about half as wide as the last.
    """
    height_px, width_px = image.shape[:2]
    longer_px = max(width_px, height_px)
    zoom = min(max(longer_px / _SMALLEST_WINDOW_PX, 1), _MAX_ZOOM)
    level_count = 1 + math.ceil(math.log(zoom, _MAX_LEVEL_RATIO))
    levels = []
    for side_px in map(round, np.geomspace(longer_px, longer_px / zoom, level_count)):
        corners_px = itertools.product(
            _starts_px(height_px, side_px), _starts_px(width_px, side_px)
        )
        levels.append([Window(left_px, top_px, side_px) for top_px, left_px in corners_px])
    return levels


def window_around(region: Crop) -> Window:
    """Return a window that is centred on a face, and three times as high."""
    side_px = round(3 * FACE_HEIGHT_MM * region.px_per_mm)
    x_px, y_px = region.centre_px
    return Window(round(x_px - side_px / 2), round(y_px - side_px / 2), side_px)


def _is_same_face(first: Crop, second: Crop) -> bool:
    return centre_distance(first, second) < _SAME_FACE_DISTANCE


def _starts_px(length_px: int, side_px: int) -> list[int]:
    """Return where windows must start along one axis to cover it with enough overlap."""
    if side_px >= length_px:
        return [(length_px - side_px) // 2]
    steps = math.ceil((length_px - side_px) / ((1 - _WINDOW_OVERLAP) * side_px))
    return [round(start_px) for start_px in np.linspace(0, length_px - side_px, steps + 1)]


def _verify_detection(
    finder: FaceFinder, image: Image, region: Crop, taken: Sequence[Mesh]
) -> Mesh | None:
    """Return the mesh of a detection, or None if it is a false one or is already taken."""
    if is_taken(region, taken):
        return None
    # One pass is enough to dismiss most false detections. Two more settle the landmarks.
    mesh = finder.mesh(image, region)
    if not is_face(mesh, image):
        return None
    mesh = finder.mesh(image, mesh.region, passes=2)
    if not is_face(mesh, image, _MIN_NEW_PRESENCE) or is_taken(mesh.region, taken):
        return None
    # A hand can pass for a face with either network, but they seldom agree on its roll.
    for again in finder.detect(image, window_around(mesh.region)):
        roll_deg = math.remainder(mesh.region.roll_deg - again.roll_deg, 360)
        if _is_same_face(mesh.region, again) and abs(roll_deg) < _MAX_ROLL_DISAGREEMENT_DEG:
            return mesh
    return None


def _right_way_up(finder: FaceFinder, image: Image, mesh: Mesh) -> Mesh:
    """Return the mesh, or the one found half a turn from it if that is more confident.

    Both networks see an upright face in one that is upside down, but with less confidence.
    """
    half_turn = replace(mesh.region, roll_deg=mesh.region.roll_deg + 180)
    turned = finder.mesh(image, half_turn, passes=2)
    if turned.presence > mesh.presence and is_face(turned, image):
        return turned
    return mesh
