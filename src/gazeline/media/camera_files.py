"""Calibrations of a camera and of a screen's pose, as OpenCV, ROS or MPIIGaze saves them."""

import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.geometry.camera import Camera
from gazeline.media.matlab import read_matlab
from gazeline.media.paths import require_file

_MAX_BYTES = 16 * 2**20
_MATRIX = ("cameramatrix", "k", "mtx", "intrinsics")
_DISTORTION = ("distortioncoefficients", "distcoeffs", "distcoeff", "camdistortion", "d", "dist")
_POSE = (("rvec", "rvecs", "rvects"), ("tvec", "tvecs", "tvects"))
_WIDTH, _HEIGHT = ("imagewidth", "width"), ("imageheight", "height")
# Entries that say nothing of the lens. The last three are in every .mat file.
_REMARKS = ("cameraname", "calibrationtime", "rms", "retval", "header", "version", "globals")
_PINHOLE_MODELS = ("plumbbob", "rationalpolynomial", "radtan")
_OTHER_MODELS = re.compile("fisheye|equidistant|kannala|omni")
_FISHEYE_MEND = "Calibrate with cv2.calibrateCamera, or undistort the images and give their matrix."
_OPENCV_SIGN = re.compile(r"<opencv_storage|%YAML:|opencv-(nd-)?matrix")


def read_camera(path: Path) -> Camera:
    """Read a pinhole calibration, and refuse any file whose lens that would misdescribe."""
    found = _read(path)
    try:
        matrix = np.asarray_chkfinite(_first(found, _MATRIX, None), float).reshape(3, 3)
        distortion = np.asarray_chkfinite(_first(found, _DISTORTION, [0] * 5), float).ravel()
        size_px = np.array([_first(found, names, 0) for names in (_WIDTH, _HEIGHT)], float)
        if min(matrix[0, 0], matrix[1, 1]) <= 0 or matrix[2].tolist() != [0, 0, 1]:
            raise ValueError
        if len(distortion) not in (4, 5, 8, 12, 14):
            raise ValueError
    except (ValueError, TypeError):
        raise GazelineError(
            f"{path} needs a 3×3 camera_matrix and distortion_coefficients, as OpenCV or ROS "
            "saves them."
        ) from None
    _require_pinhole(found, len(distortion), path)
    _refuse_unread_distortion(found, path)
    if not (size_px > 0).all():
        return Camera(matrix, distortion, file=str(path))
    return Camera(matrix, distortion, (round(size_px[0]), round(size_px[1])), str(path))


def _require_pinhole(found: dict[str, Any], coefficients: int, path: Path) -> None:
    is_stated = False
    for key, value in found.items():
        name, text = _plain(key), _plain(str(value))
        if "fisheye" in name:
            is_pinhole, is_stated = text in ("0", "0.0", "false"), True
        elif name == "distortionmodel":
            is_pinhole, is_stated = text in _PINHOLE_MODELS, True
        elif name.endswith(("model", "type")):
            is_pinhole = not _OTHER_MODELS.search(text)
        else:
            is_pinhole = name != "xi"  # the mirror parameter of an omnidirectional camera
        if not is_pinhole:
            raise GazelineError(
                f"{path} has {key}: {value}, but only the pinhole model with OpenCV's usual "
                f"distortion (plumb_bob or rational_polynomial in ROS) is read. {_FISHEYE_MEND}"
            )
    if coefficients == 4 and not is_stated:
        raise GazelineError(
            f"{path} has four distortion coefficients, as a fisheye calibration has. If they are a "
            f"pinhole camera's k1, k2, p1 and p2, add a fifth of 0. Otherwise: {_FISHEYE_MEND}"
        )


def _refuse_unread_distortion(found: dict[str, Any], path: Path) -> None:
    """A lens is taken to be free of distortion only if no entry could say otherwise."""
    if _first(found, _DISTORTION, None) is not None:
        return
    known = {*_MATRIX, *_WIDTH, *_HEIGHT, *_POSE[0], *_POSE[1], *_REMARKS}
    if unread := [key for key in found if _plain(key) not in known]:
        raise GazelineError(
            f"{path} has no distortion_coefficients, but has {', '.join(unread[:8])}. If the "
            "distortion is there, give it that name, as k1, k2, p1, p2 and k3. If the lens has "
            "none, add distortion_coefficients of five zeros."
        )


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
    """The file's top-level entries, with each matrix as its numbers."""
    if require_file(path, "Give the calibration's file.").stat().st_size > _MAX_BYTES:
        raise GazelineError(f"{path} is over 16 MiB, so it is no camera file.")
    if path.suffix.lower() == ".mat":
        return read_matlab(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
        # OpenCV's dialect is not valid YAML, and its parser rejects much that is.
        content = _parse_opencv(text) if _OPENCV_SIGN.search(text) else _parse_yaml(text)
    except MarkedYAMLError as error:
        raise GazelineError(
            f"{path} is no camera file, since line {error.problem_mark.line + 1} is not valid "
            f"YAML: {error.problem}."
        ) from None
    except (cv2.error, SystemError, ValueError, YAMLError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise GazelineError(
            f"{path} is no camera file: OpenCV's XML or YAML or ROS's YAML, in UTF-8, or a .mat."
        )
    return {
        str(key): value.get("data", value) if isinstance(value, dict) else value
        for key, value in content.items()
    }


def _plain(key: str) -> str:
    return key.lower().replace("_", "")


def _first(found: dict[str, Any], names: tuple[str, ...], otherwise: object) -> Any:
    entries = {_plain(key): value for key, value in found.items()}
    return next((entries[name] for name in names if name in entries), otherwise)


def _parse_yaml(text: str) -> Any:
    """The first document: `rostopic echo` prints one for each message."""
    if any(isinstance(event, AliasEvent) for event in YAML(typ="safe").parse(text)):
        raise ValueError("aliases can expand without bound")
    return next(YAML(typ="safe").load_all(text), None)


def _parse_opencv(text: str) -> Any:
    def value(node: cv2.FileNode) -> Any:
        if node.isMap():
            keys = node.keys()
            return node.mat() if "dt" in keys else {key: value(node.getNode(key)) for key in keys}
        if node.isSeq():
            return [value(node.at(place)) for place in range(node.size())]
        return node.string() if node.isString() else node.real()

    storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    return value(storage.root())
