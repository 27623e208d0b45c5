"""Draw each face's irises, eyeballs and gaze on its frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from gazeline.geometry.angles import Floats, to_vector
from gazeline.geometry.eyeball import EYEBALL_CENTRE, IRIS_CENTRE, IRIS_EDGE
from gazeline.geometry.patch import Image
from gazeline.inference.reading import Eye
from gazeline.inference.result import FaceGaze

_IRIS, _EYEBALL, _ARROW, _DOUBT = (0, 255, 120), (90, 190, 255), (255, 215, 0), (255, 90, 90)
_EYEBALL_MM, _ARROW_MM, _LABEL_ABOVE_MM = 12, 200, 85
_SHIFT = 4  # bits of a coordinate that are below the pixel


def draw(image: Image, faces: Sequence[FaceGaze]) -> Image:
    """A copy of `image`. The arrows show the face's mean direction, and only where it is valid."""
    canvas = image.copy()
    size_px = max(12, min(image.shape[:2]) // 36)
    unplaced = 0
    for face in faces:
        for eye in face.eyes:
            _draw_eye(canvas, eye, face)
        text = f"{face.person}: {face.note}" if face.note else face.person
        if face.face_x_px is None or face.face_y_px is None:
            unplaced += 1
            x_px, y_px = size_px, 1.5 * size_px * unplaced
        else:
            above_px = _LABEL_ABOVE_MM * face.eyes[0].view.px_per_mm if face.eyes else size_px
            x_px, y_px = face.face_x_px - len(text) * size_px / 4, face.face_y_px - above_px
        place_px = (max(round(x_px), 0), max(round(y_px), size_px))
        for offset_px, colour in ((1, (0, 0, 0)), (0, _ARROW if face.valid else _DOUBT)):
            corner_px = (place_px[0] + offset_px, place_px[1] + offset_px)
            cv2.putText(canvas, text, corner_px, colour, cv2.FontFace("sans"), size_px)
    return canvas


def _draw_eye(canvas: Image, eye: Eye, face: FaceGaze) -> None:
    view, found_px = eye.view, eye.landmarks_px
    width_px = max(1, round(view.px_per_mm / 2))
    style = (cv2.LINE_AA, _SHIFT)
    middle_px = start_px = view.camera.project([view.centre_mm])[0]
    if np.isfinite(found_px).all():
        start_px, radius = found_px[IRIS_CENTRE], round(_EYEBALL_MM * view.px_per_mm * 2**_SHIFT)
        cv2.circle(canvas, _fixed(found_px[EYEBALL_CENTRE]), radius, _EYEBALL, width_px, *style)
        cv2.polylines(
            canvas, [np.array(_fixed(found_px[IRIS_EDGE]))], True, _IRIS, width_px, *style
        )
    if face.valid:
        # Across the line of sight, so that a look into the camera has no length anywhere.
        seen = view.rotation @ to_vector(np.array([face.pitch_deg, face.yaw_deg], float))
        end_px = view.camera.project([view.centre_mm + seen[:2] @ view.rotation[:2]])[0]
        tip_px = start_px + _ARROW_MM * (end_px - middle_px)
        cv2.arrowedLine(canvas, _fixed(start_px), _fixed(tip_px), _ARROW, 2 * width_px, *style, 0.2)


def _fixed(points_px: Floats) -> list[int]:
    return list(np.rint(points_px * 2**_SHIFT).astype(int).tolist())
