"""A face before a camera, and the virtual cameras that look at it and at its eyes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from gazeline.errors import UnusableError
from gazeline.faces.landmarker import RigidFace
from gazeline.faces.mesh import CORNERS, Mesh
from gazeline.geometry.angles import Floats, angular_error_deg, to_angles
from gazeline.geometry.camera import FACE_MM, Camera, HeadPose
from gazeline.geometry.normalisation import Normalisation, head_angles_deg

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

    @classmethod
    def from_mesh(cls, camera: Camera, mesh: Mesh, rigid: RigidFace) -> Self:
        """From landmarks that no expression moves, as if the face were of average size."""
        points_px = mesh.points_px[rigid.landmarks + CORNERS[:4]]
        rays, count = camera.rays(points_px[:, :2]), len(rigid.landmarks)
        # Depth comes in pixels, and a pixel is a smaller angle toward the image's edge.
        rad_per_px = _spread(rays[:count], rigid) / _spread(points_px[:count, :2], rigid)
        points = rays * (1 + rad_per_px * points_px[:, 2:])
        seen, average_mm = (
            each - rigid.weights @ each for each in (points[:count], rigid.points_mm)
        )
        rotation = Rotation.align_vectors(seen, average_mm, rigid.weights)[0].as_matrix()
        distance_mm = _spread(average_mm, rigid) / _spread(seen, rigid)
        return cls(
            camera, HeadPose(rotation, distance_mm * points[count:].mean(0)), mesh.corners_px
        )

    @property
    def turn_deg(self) -> float:
        """Of the head, away from the camera."""
        toward_deg = to_angles(-self.head.translation_mm)
        return float(angular_error_deg(head_angles_deg(self.head.rotation), toward_deg))

    def view(self, eye: str | None) -> Normalisation:
        """Of one eye, or else of the face."""
        centre_mm = self.head.centre_mm(eye)
        if eye is not None:  # this person's eye, and not the generic face's, at that one's distance
            corners = self.camera.rays(
                self.points_px[:2] if eye == "right" else self.points_px[2:4]
            )
            centre_mm = corners.sum(0) * np.linalg.norm(centre_mm) / np.linalg.norm(corners.sum(0))
        return Normalisation.of(self.camera, centre_mm, self.head.rotation)


def _spread(points: Floats, rigid: RigidFace) -> float:
    return float(np.sqrt(rigid.weights @ np.square(points - rigid.weights @ points).sum(1)))
