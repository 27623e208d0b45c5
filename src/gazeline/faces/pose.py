"""This module estimates a head's pose, and the virtual cameras that look at its face and eyes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gazeline.errors import UnusableError
from gazeline.faces.mesh import CORNERS, Mesh, RigidFace
from gazeline.geometry.angles import Floats, angular_error_deg, to_angles
from gazeline.geometry.camera import FACE_MM, Camera, HeadPose
from gazeline.geometry.normalisation import Normalisation, head_angles_deg

_OUTER_CORNERS = [0, 3]  # of the eyes, in `FACE_MM`
_MIN_EYE_SPAN_PX = 15  # between the outer corners
_MAX_REPROJECTION_ERROR = 0.25  # as a share of that span

_MIN_PX_PER_MM = 0.35  # an eye is then 9 px wide
_MAX_TURN_DEG = 60  # further than this, not even the near eye is trusted
# Up to 30°, the far eye is read as well as the near one. At 45° it can be tens of degrees off.
_MAX_YAW_FOR_FAR_EYE_DEG = 40


@dataclass(frozen=True)
class Face:
    """A face in front of a camera has a head pose, and corners in the image."""

    camera: Camera
    head: HeadPose
    points_px: Floats  # (4, 2) eye corners or, with the mouth's, (6, 2), in the order of `FACE_MM`

    @classmethod
    def fit(cls, camera: Camera, points_px: Floats) -> Self:
        """Fit the generic face to a dataset's (4, 2) or (6, 2) corners.

        The eyes' corners alone show no turn of the head, which is then taken to face the camera.

        Raises:
            UnusableError: The corners cannot be those of a face.
        """
        span_px = float(np.linalg.norm(points_px[3] - points_px[0]))
        if span_px < _MIN_EYE_SPAN_PX:
            raise UnusableError("its eye corners are too near one another")
        has_mouth = len(points_px) == len(FACE_MM)
        if has_mouth and np.linalg.matrix_rank(points_px - points_px[0], tol=1) == 2:
            head = HeadPose.fit(camera, points_px)
        else:
            head = HeadPose.facing(camera, points_px[_OUTER_CORNERS], FACE_MM[_OUTER_CORNERS])

        fitted_mm = FACE_MM[: len(points_px)] @ head.rotation.T + head.translation_mm
        error_px = np.linalg.norm(camera.project(fitted_mm) - points_px, axis=1).max()
        # With left and right swapped, the best fit is a head that is upside down or faces away.
        is_upright = head.rotation[1, 1] > -0.5
        faces_camera = head.rotation[:, 2] @ head.translation_mm > 0
        is_possible = is_upright and faces_camera and fitted_mm[0, 2] > 0
        if error_px > _MAX_REPROJECTION_ERROR * span_px or not is_possible:
            raise UnusableError(
                "its landmarks do not fit a face; left and right are the person's own"
            )
        return cls(camera, head, points_px)

    @classmethod
    def from_mesh(cls, camera: Camera, mesh: Mesh, rigid: RigidFace) -> Self:
        """Align the average face with a mesh's rigid landmarks, by weighted Procrustes analysis.

        One image does not show a face's size, so the distance is that of a face of average size.
        """
        count, weights = len(rigid.landmarks), rigid.weights
        points_px = mesh.points_px[rigid.landmarks + CORNERS[:4]]
        rays = camera.rays(points_px[:, :2])
        # Depth comes in pixels, and a pixel is a smaller angle toward the image's edge.
        rad_per_px = _rms_radius(rays[:count], weights) / _rms_radius(
            points_px[:count, :2], weights
        )
        points = rays * (1 + rad_per_px * points_px[:, 2:])  # in units of the head's distance
        rigid_points, eye_corners = points[:count], points[count:]

        seen = rigid_points - weights @ rigid_points
        average_mm = rigid.points_mm - weights @ rigid.points_mm
        rotation = _best_rotation(average_mm, seen, weights)
        distance_mm = _rms_radius(average_mm, weights) / _rms_radius(seen, weights)
        head = HeadPose(rotation, distance_mm * eye_corners.mean(axis=0))
        return cls(camera, head, mesh.corners_px)

    @property
    def turn_deg(self) -> float:
        """Return the angle by which the head is turned away from the camera."""
        to_camera_deg = to_angles(-self.head.translation_mm)
        return float(angular_error_deg(head_angles_deg(self.head.rotation), to_camera_deg))

    @property
    def is_turned_too_far(self) -> bool:
        """Return whether the head is turned too far for its gaze to be read."""
        return self.turn_deg > _MAX_TURN_DEG

    @property
    def is_too_small(self) -> bool:
        """Return whether the eyes have too few pixels for their gaze to be read."""
        return bool(self.camera.matrix[0, 0] / self.head.centre_mm(None)[2] < _MIN_PX_PER_MM)

    def readable_eyes(self, eyes: list[str]) -> list[str]:
        """Return `eyes`, or just the near one of two if the head is turned well to one side."""
        if len(eyes) == 2:
            _, yaw_deg = head_angles_deg(self.view(None).rotation @ self.head.rotation)
            if abs(yaw_deg) > _MAX_YAW_FOR_FAR_EYE_DEG:
                return ["left"] if yaw_deg > 0 else ["right"]
        return eyes

    def view(self, eye: str | None) -> Normalisation:
        """Return the virtual camera that looks at the left or right eye or, for None, the face."""
        centre_mm = self.head.centre_mm(eye)
        if eye is not None:
            # The generic face gives the eye's distance, and this person's corners its direction.
            corners_px = self.points_px[:2] if eye == "right" else self.points_px[2:4]
            direction = self.camera.rays(corners_px).sum(axis=0)
            centre_mm = direction * np.linalg.norm(centre_mm) / np.linalg.norm(direction)
        return Normalisation.of(self.camera, centre_mm, self.head.rotation)


def _best_rotation(source: Floats, target: Floats, weights: Floats) -> Floats:
    """Return the rotation that best aligns two sets of (N, 3) centred points, by Kabsch's method.

    SciPy has this too, but would add a fifth to the size of the light install.
    """
    u, _, vt = np.linalg.svd((weights * target.T) @ source)
    if np.linalg.det(u @ vt) < 0:  # a reflection
        u[:, -1] *= -1
    return np.asarray(u @ vt)


def _rms_radius(points: Floats, weights: Floats) -> float:
    """Return the weighted root mean square distance of (N, D) points from their centroid."""
    return float(np.sqrt(weights @ np.square(points - weights @ points).sum(axis=1)))
