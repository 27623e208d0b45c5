"""A pinhole camera, and the pose of a head in front of it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats

# MPIIGaze's generic face: the right eye's outer and inner corner, the left's inner and outer one,
# and the mouth's right and left corner. Sides are the person's own.
FACE_MM = np.array(
    [
        [-45.097, -0.484, 2.397],
        [-21.313, 0.484, -2.397],
        [21.313, 0.484, -2.397],
        [45.097, -0.484, 2.397],
        [-26.3, 68.595, 0],
        [26.3, 68.595, 0],
    ]
)
# These are the points that patches are centred on. The key None stands for the whole face.
_CENTRES_MM = {"right": FACE_MM[:2].mean(0), "left": FACE_MM[2:4].mean(0), None: FACE_MM.mean(0)}

_MAX_ASPECT_CHANGE = 0.01  # More than this is a crop of the calibrated image, not a resize.
_MAX_OFF_CENTRE = 0.05  # of the image's size, for the principal point


@dataclass(frozen=True, eq=False)
class Camera:  # noqa: PLW1641 (it holds arrays, so it has no hash)
    """A camera's intrinsics, in OpenCV's pinhole model.

    Attributes:
        matrix: The (3, 3) camera matrix, in pixels.
        distortion: OpenCV's distortion coefficients.
        size_px: The width and height of the images that it was calibrated on, if known.
        file: The calibration file that it was read from, which messages name.
    """

    matrix: Floats
    distortion: Floats = field(default_factory=lambda: np.zeros(5))
    size_px: tuple[int, int] | None = None
    file: str = ""

    @classmethod
    def guessed(cls, width_px: int, height_px: int) -> Self:
        """Return a typical webcam or phone, which sees 64° along the image's longer side."""
        focal_px = 0.8 * max(width_px, height_px)
        x_px, y_px = (width_px - 1) / 2, (height_px - 1) / 2
        return cls(np.array([[focal_px, 0, x_px], [0, focal_px, y_px], [0, 0, 1]]))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Return the camera that `to_json` described."""
        matrix = np.asarray_chkfinite(fields["matrix"], float).reshape(3, 3)
        distortion = np.asarray_chkfinite(fields["distortion"], float).ravel()
        size_px = None
        if fields["size_px"] is not None:
            width_px, height_px = fields["size_px"]
            size_px = (int(width_px), int(height_px))
        return cls(matrix, distortion, size_px, str(fields["file"]))

    def to_json(self) -> dict[str, Any]:
        """Return the camera as a profile stores it, with its file's name but not its folder."""
        return {
            "file": Path(self.file).name,
            "matrix": self.matrix.tolist(),
            "distortion": self.distortion.tolist(),
            "size_px": self.size_px,
        }

    def __eq__(self, other: object) -> bool:
        """Compare the calibrations, whichever files they came from."""
        return (
            isinstance(other, Camera)
            and np.array_equal(self.matrix, other.matrix)
            and np.array_equal(self.distortion, other.distortion)
            and self.size_px == other.size_px
        )

    def for_image(self, width_px: int, height_px: int) -> Self:
        """Return this camera for images of the given size, rescaled if its own size is known.

        Raises:
            GazelineError: The images have another aspect ratio or, if the camera's own size is
                unknown, its principal point is far from their middle.
        """
        image_px = np.array([width_px, height_px], float)
        if self.size_px is None:
            principal_px = self.matrix[:2, 2]
            if (np.abs(principal_px / image_px - 0.5) < _MAX_OFF_CENTRE).all():
                return self
            own_width_px, own_height_px = 2 * principal_px
        else:
            scales = image_px / self.size_px
            if abs(scales[0] / scales[1] - 1) < _MAX_ASPECT_CHANGE:
                matrix = self.matrix.copy()
                matrix[:2] *= scales[:, None]
                matrix[:2, 2] += (scales - 1) / 2  # The origin is the first pixel's centre.
                return replace(self, matrix=matrix, size_px=(width_px, height_px))
            own_width_px, own_height_px = self.size_px
        raise GazelineError(
            f"{self.file} is for images of about {own_width_px:.0f}×{own_height_px:.0f}, and these "
            f"are {width_px}×{height_px}. Calibrate at this size, or add the image_width and "
            "image_height that it is for."
        )

    def project(self, points_mm: ArrayLike) -> Floats:
        """Project (N, 3) points in the camera's frame to (N, 2) pixels."""
        points_mm, zero = np.asarray(points_mm, float), np.zeros(3)
        points_px, _ = cv2.projectPoints(points_mm, zero, zero, self.matrix, self.distortion)
        return np.asarray(points_px, float).reshape(-1, 2)

    def rays(self, points_px: ArrayLike) -> Floats:
        """Return the (N, 3) unit vectors from the camera through (N, 2) pixels."""
        points_px = np.asarray(points_px, float).reshape(-1, 1, 2)
        undistorted = cv2.undistortPoints(points_px, self.matrix, self.distortion).reshape(-1, 2)
        rays = np.column_stack([undistorted, np.ones(len(undistorted))])
        return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))


@dataclass(frozen=True)
class HeadPose:
    """The rigid transform from the face model's frame to the camera's."""

    rotation: Floats  # (3, 3)
    translation_mm: Floats  # (3,)

    @classmethod
    def of(cls, rotation_vector: ArrayLike, translation_mm: ArrayLike) -> Self:
        """Return the pose for a Rodrigues vector, in radians, and a translation."""
        return cls(rotation_matrix(rotation_vector), np.asarray(translation_mm, float).ravel())

    @classmethod
    def fit(cls, camera: Camera, points_px: Floats, model_mm: Floats = FACE_MM) -> Self:
        """Solve PnP for the pose at which the (N, 3) model points appear at these (N, 2) pixels."""
        points_px = np.ascontiguousarray(points_px, float)
        problem = (model_mm, points_px, camera.matrix, camera.distortion)
        # A face is nearly flat, so it has a second, false pose. SQPnP finds the better one.
        _, rotation_vector, translation_mm = cv2.solvePnP(*problem, flags=cv2.SOLVEPNP_SQPNP)
        return cls.of(*cv2.solvePnPRefineLM(*problem, rotation_vector, translation_mm))

    @classmethod
    def facing(cls, camera: Camera, points_px: Floats, model_mm: Floats) -> Self:
        """Return the pose of a head that faces the camera, from a right and a left point.

        Two points give the head's distance and roll, but not its pitch or yaw. `points_px` is
        (2, 2), and `model_mm` holds the same two points, at one height, as (2, 3).
        """
        right, left = camera.rays(points_px)
        across, away = left - right, (left + right) / np.linalg.norm(left + right)
        distance_mm = (model_mm[1, 0] - model_mm[0, 0]) / np.linalg.norm(across)
        across /= np.linalg.norm(across)
        rotation = np.column_stack([across, np.cross(away, across), away])
        return cls(rotation, distance_mm * (left + right) / 2 - rotation @ model_mm.mean(0))

    def centre_mm(self, eye: str | None) -> Floats:
        """Return the centre of an eye, or of the face if `eye` is None, in the camera's frame."""
        return np.asarray(self.rotation @ _CENTRES_MM[eye] + self.translation_mm)


def rotation_matrix(vector: ArrayLike) -> Floats:
    """Return the (3, 3) rotation for a Rodrigues vector in radians."""
    matrix, _ = cv2.Rodrigues(np.asarray(vector, float).reshape(3))
    return np.asarray(matrix, float)
