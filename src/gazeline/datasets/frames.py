"""Eyes or a face from a whole frame, with their directions in the camera's frame."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gazeline.datasets.images import UnusableError
from gazeline.geometry.angles import Floats
from gazeline.geometry.camera import FACE_MM, Camera, HeadPose
from gazeline.geometry.normalisation import Normalisation

_MIN_EYE_SPAN_PX = 15
_MAX_MISFIT = 0.25  # of the span between the outer corners


@dataclass(frozen=True)
class Face:
    camera: Camera
    head: HeadPose
    points_px: Floats  # (4, 2) eye corners or, with the mouth's, (6, 2), in the order of `FACE_MM`

    @classmethod
    def fit(cls, camera: Camera, points_px: Floats) -> Self:
        span_px = float(np.linalg.norm(points_px[3] - points_px[0]))
        if span_px < _MIN_EYE_SPAN_PX:
            raise UnusableError("its eye corners are too near one another")
        if (
            len(points_px) == len(FACE_MM)
            and np.linalg.matrix_rank(points_px - points_px[0], 1) == 2
        ):
            head = HeadPose.fit(camera, points_px)
        else:
            head = HeadPose.facing(camera, points_px[[0, 3]], FACE_MM[[0, 3]])
        fitted_mm = FACE_MM[: len(points_px)] @ head.rotation.T + head.translation_mm
        misfit_px = np.linalg.norm(camera.project(fitted_mm) - points_px, axis=1).max()
        # With left and right swapped, the best fit is a head on its top, or one that faces away.
        upright, facing = head.rotation[1, 1] > -0.5, head.rotation[:, 2] @ head.translation_mm > 0
        if misfit_px > _MAX_MISFIT * span_px or not (upright and facing and fitted_mm[0, 2] > 0):
            raise UnusableError(
                "its landmarks do not fit a face; left and right are the person's own"
            )
        return cls(camera, head, points_px)

    def view(self, eye: str | None) -> Normalisation:
        """Of one eye, or else of the face."""
        centre_mm = self.head.centre_mm(eye)
        if eye is not None:  # this person's eye, and not the generic face's, at that one's distance
            corners = self.camera.rays(
                self.points_px[:2] if eye == "right" else self.points_px[2:4]
            )
            centre_mm = corners.sum(0) * np.linalg.norm(centre_mm) / np.linalg.norm(corners.sum(0))
        return Normalisation.of(self.camera, centre_mm, self.head.rotation)


def turn_fields(view: Normalisation) -> dict[str, Any]:
    """A sample's, so that its directions are in the camera's frame and not the virtual one's."""
    pitch_deg, yaw_deg = view.toward_deg.tolist()
    return {"roll_deg": view.roll_deg, "toward_pitch_deg": pitch_deg, "toward_yaw_deg": yaw_deg}
