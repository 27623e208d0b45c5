"""This module tells whether a face's eyes are open, closed or hidden, as by sunglasses.

The landmarks alone cannot tell. Lowered eyes are as narrow as those in a blink, and the landmark
network draws open eyes on any lens. So the image is sampled at the landmarks, to see whether an eye
is really there. Only ratios of brightness are used, which skin tone and exposure change little.
No gaze model takes part, so the answer is the same for all of them.
"""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from gazeline.faces.mesh import EYE_CORNERS, IRIS_CENTRES, LOWER_LIDS, UPPER_LIDS, Mesh
from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import Image

type EyeState = Literal["open", "closed", "hidden"]

# Open eyes have an aspect ratio of about 0.3. Between these two, they may be lowered or closing.
_NARROW_ASPECT_RATIO = 0.17
_SHUT_ASPECT_RATIO = 0.09
# Lowered eyes have a sclera contrast of about 0.5, and the lashes of closed ones about 0.2.
_MIN_SCLERA_CONTRAST = 0.25
# Eyes behind clear spectacles with glare have an iris contrast of about 0.1, and lenses about 0.
_MIN_IRIS_CONTRAST = 0.06
# Bare skin below an eye has about the face's own colour and brightness. If it has not, it is behind
# a lens, whose reflections may mimic a faint iris, so the iris must be plain.
_MAX_SKIN_TINT = 0.06  # the distance in chromaticity
_MIN_SKIN_BRIGHTNESS = 0.35  # as a share of the face's
_MIN_IRIS_CONTRAST_BEHIND_LENS = 0.2

_SKIN = [4, 5, 195, 197, 9, 151, 50, 101, 205, 280, 330, 425]  # on the nose, forehead and cheeks
_OUTER_CORNERS_MM = 90.0  # the distance between them in an average face

# An eye is sampled on a grid that follows its lids. The columns lie about a millimetre apart, and
# leave out the corners. Each is a weighted mean of a lid's five landmarks, from corner to corner.
_COLUMNS = np.linspace(0.08, 0.92, 21)
_COLUMN_WEIGHTS = np.column_stack(
    [np.interp(_COLUMNS, [0, 0.3, 0.5, 0.7, 1], landmark) for landmark in np.eye(5)]
)
_IRIS_HALF_COLUMNS = 3
_OPENING_ROWS = np.reshape([0.3, 0.5, 0.7], (-1, 1, 1))  # as shares of the gap between the lids
_ABOVE_ROWS_MM = np.reshape([2, 3.5, 5, 6.5], (-1, 1, 1))
_BELOW_ROWS_MM = np.reshape([2, 4, 6], (-1, 1, 1))
_CHEEK_ROWS_MM = np.reshape([4, 6, 8, 10], (-1, 1, 1))

_LUMA = np.array([0.299, 0.587, 0.114])
_NOISE_FLOOR = 10  # in grey levels; it is added to each channel, so that black has no colour


class _Appearance(NamedTuple):
    """An appearance says how much one eye looks like an eye.

    Attributes:
        sclera_contrast: The range of brightness along the opening, as a share of the lower lid's.
        iris_contrast: How much darker the iris is than all sides of it, as a share of the skin's
            brightness.
        is_behind_lens: Whether the skin below it has not the colour of the rest.
    """

    sclera_contrast: float
    iris_contrast: float
    is_behind_lens: bool


def eye_state(image: Image, mesh: Mesh) -> EyeState:
    """Return the state of those of a face's eyes that lie in an RGB image, taken together."""
    eyes = mesh.eyes_inside(image)
    aspect_ratio = np.mean([mesh.aspect_ratio(eye) for eye in eyes])
    if aspect_ratio < _SHUT_ASPECT_RATIO:
        return "closed"

    skin_rgb = np.sort(_colours(image, mesh.points_px[None, _SKIN, :2])[0], axis=0)[len(_SKIN) // 2]
    appearances = [_appearance(image, mesh, eye, skin_rgb) for eye in eyes]
    sclera_contrast = np.mean([each.sclera_contrast for each in appearances])
    if aspect_ratio < _NARROW_ASPECT_RATIO and sclera_contrast < _MIN_SCLERA_CONTRAST:
        return "closed"
    iris_contrast = np.mean([each.iris_contrast for each in appearances])
    if all(each.is_behind_lens for each in appearances):
        return "hidden" if iris_contrast < _MIN_IRIS_CONTRAST_BEHIND_LENS else "open"
    return "hidden" if iris_contrast < _MIN_IRIS_CONTRAST else "open"


def _appearance(image: Image, mesh: Mesh, eye: str, skin_rgb: Floats) -> _Appearance:
    upper_px, lower_px = _lid_px(mesh, eye, UPPER_LIDS), _lid_px(mesh, eye, LOWER_LIDS)
    down_px = _one_mm_down_px(mesh)
    above = _colours(image, upper_px - _ABOVE_ROWS_MM * down_px) @ _LUMA
    opening = _colours(image, upper_px + _OPENING_ROWS * (lower_px - upper_px)) @ _LUMA
    below = _colours(image, lower_px + _BELOW_ROWS_MM * down_px) @ _LUMA
    cheek_rgb = _colours(image, lower_px + _CHEEK_ROWS_MM * down_px)

    midline = opening.mean(axis=0)
    sclera = float(midline.max())
    sclera_contrast = (sclera - _quantile(midline, 0.25)) / max(_quantile(below, 0.5), 1)

    from_iris_px = (upper_px + lower_px) / 2 - mesh.points_px[IRIS_CENTRES[eye], :2]
    half = _IRIS_HALF_COLUMNS
    column = min(max(int(np.hypot(*from_iris_px.T).argmin()), half), len(_COLUMNS) - 1 - half)
    # A low quantile passes over a glint, and finds the pupil of a pale iris.
    iris = _quantile(opening[:, column - half : column + half + 1], 0.35)
    # A lid is brighter than the iris nearly everywhere, as a reflection in a lens seldom is. Of
    # the upper lid only the brightest row counts, since lashes and the crease darken the others.
    upper_lid = max(_quantile(row, 0.25) for row in above)
    lower_lid = _quantile(below, 0.15)
    iris_contrast = (min(upper_lid, lower_lid, sclera) - iris) / max(float(skin_rgb @ _LUMA), 1)
    return _Appearance(sclera_contrast, iris_contrast, not _is_skin(cheek_rgb, skin_rgb))


def _is_skin(rgb: Floats, skin_rgb: Floats) -> bool:
    """Return whether most of some (..., 3) colours are like the face's skin."""
    tint = _quantile(np.abs(_chromaticity(rgb) - _chromaticity(skin_rgb)).sum(axis=-1), 0.5)
    is_bright = _quantile(rgb @ _LUMA, 0.5) >= _MIN_SKIN_BRIGHTNESS * float(skin_rgb @ _LUMA)
    return tint <= _MAX_SKIN_TINT and is_bright


def _lid_px(mesh: Mesh, eye: str, lids: dict[str, list[int]]) -> Floats:
    """Return the (columns, 2) points along the edge of an eye's lid, from image left to right."""
    first, last = EYE_CORNERS[eye]
    return _COLUMN_WEIGHTS @ mesh.points_px[[first, *lids[eye], last], :2]


def _one_mm_down_px(mesh: Mesh) -> Floats:
    """Return the step in the image that goes a millimetre down the face."""
    across_px = mesh.points_px[EYE_CORNERS["left"][1]] - mesh.points_px[EYE_CORNERS["right"][0]]
    px_per_mm = np.linalg.norm(across_px) / _OUTER_CORNERS_MM  # with depth, so at any turn
    x_px, y_px = across_px[:2]
    return np.asarray(np.array([-y_px, x_px]) * px_per_mm / np.hypot(x_px, y_px))


def _colours(image: Image, points_px: Floats) -> Floats:
    """Return the (rows, columns, 3) colours of an image at (rows, columns, 2) points."""
    x_px, y_px = points_px[..., 0].astype(np.float32), points_px[..., 1].astype(np.float32)
    return cv2.remap(image, x_px, y_px, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE).astype(float)


def _chromaticity(rgb: Floats) -> Floats:
    """Return each channel's share of (..., 3) colours."""
    lifted = rgb + _NOISE_FLOOR
    return np.asarray(lifted / lifted.sum(axis=-1, keepdims=True))


def _quantile(values: Floats, share: float) -> float:
    """Return the nearest quantile. For so few values, this is much quicker than `np.quantile`."""
    return float(np.sort(values, axis=None)[round(share * (values.size - 1))])
