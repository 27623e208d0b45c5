"""Calibrations of a camera and of a screen's pose: OpenCV's XML or YAML, or MPIIGaze's .mat."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gazeline.datasets.containers import read_matlab
from gazeline.datasets.folders import require_file
from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.geometry.camera import Camera

_MAX_BYTES = 16 * 2**20
_MATRIX = ("cameramatrix", "k", "mtx", "intrinsics")
_DISTORTION = ("distortioncoefficients", "distcoeffs", "distcoeff", "camdistortion", "d", "dist")
_POSE = (("rvec", "rvecs", "rvects"), ("tvec", "tvecs", "tvects"))
_MAX_OFF_CENTRE = 0.05  # of the image's size, for the principal point


@dataclass(frozen=True)
class CameraFile:
    path: Path
    camera: Camera
    size_px: Floats | None  # the width and height that it was calibrated at, if it says

    def for_image(self, width_px: int, height_px: int) -> Camera:
        """Rescaled, if the file names another size of the same shape."""
        size_px, matrix = np.array([width_px, height_px], float), self.camera.matrix.copy()
        if self.size_px is not None:
            factors = size_px / self.size_px
            if abs(factors[0] / factors[1] - 1) < 0.01:
                matrix[:2] *= factors[:, None]
                matrix[:2, 2] += (factors - 1) / 2
                return Camera(matrix, self.camera.distortion)
        elif (np.abs(matrix[:2, 2] / size_px - 0.5) < _MAX_OFF_CENTRE).all():
            return self.camera
        own = "{:.0f}×{:.0f}".format(*(2 * matrix[:2, 2] if self.size_px is None else self.size_px))
        raise GazelineError(
            f"{self.path} is for images of about {own}, and these are {width_px}×{height_px}. "
            "Calibrate at this size, or add the image_width and image_height that it is for."
        )


def read_camera(path: Path) -> CameraFile:
    found = _read(path)
    try:
        matrix = np.asarray_chkfinite(_first(found, _MATRIX, None), float).reshape(3, 3)
        distortion = np.asarray_chkfinite(_first(found, _DISTORTION, [0] * 5), float).ravel()
        size_px = np.array([found.get(f"image{side}", 0) for side in ("width", "height")], float)
        if min(matrix[0, 0], matrix[1, 1]) <= 0 or matrix[2].tolist() != [0, 0, 1]:
            raise ValueError
        if len(distortion) not in (4, 5, 8, 12, 14):
            raise ValueError
    except (ValueError, TypeError):
        raise GazelineError(
            f"{path} needs a 3×3 camera_matrix and distortion_coefficients, as OpenCV saves them."
        ) from None
    return CameraFile(path, Camera(matrix, distortion), size_px if (size_px > 0).all() else None)


def read_screen_pose(path: Path) -> Floats:
    """(2, 3): the rotation vector and translation from a screen's frame to the camera's."""
    found = _read(path)
    try:
        parts = [np.ravel(_first(found, names, None)) for names in _POSE]
        return np.asarray_chkfinite(parts, float).reshape(2, 3)
    except (ValueError, TypeError):
        raise GazelineError(
            f"{path} is damaged, or lacks a rotation vector rvec and a translation tvec of three "
            "numbers each. Download or save it again."
        ) from None


def _read(path: Path) -> dict[str, Any]:
    if require_file(path, "Give the calibration's file.").stat().st_size > _MAX_BYTES:
        raise GazelineError(f"{path} is over 16 MiB, so it is no camera file.")
    content = read_matlab(path) if path.suffix.lower() == ".mat" else _read_opencv(path)
    return {key.lower().replace("_", ""): value for key, value in content.items()}


def _first(found: dict[str, Any], names: tuple[str, ...], otherwise: object) -> Any:
    return next((found[name] for name in names if name in found), otherwise)


def _read_opencv(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        nodes = {key: storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118
        return {
            key: node.mat() if node.isMap() else node.real()
            for key, node in nodes.items()
            if node.isInt() or node.isReal() or (node.isMap() and "dt" in node.keys())  # noqa: SIM118
        }
    except (cv2.error, SystemError, UnicodeDecodeError):
        raise GazelineError(f"{path} is no camera file: OpenCV's XML or YAML, or a .mat.") from None
