"""Read a camera's calibration or a screen's pose, as OpenCV, ROS or MPIIGaze saves it."""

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

type Entries = dict[str, Any]

# These are the names that each entry goes by, in lower case and without underscores.
_MATRIX = ("cameramatrix", "k", "mtx", "intrinsics")
_DISTORTION = ("distortioncoefficients", "distcoeffs", "distcoeff", "camdistortion", "d", "dist")
_WIDTH = ("imagewidth", "width")
_HEIGHT = ("imageheight", "height")
_ROTATION = ("rvec", "rvecs", "rvects")
_TRANSLATION = ("tvec", "tvecs", "tvects")
# These entries say nothing about the lens. The last three are in every .mat file.
_METADATA = ("cameraname", "calibrationtime", "rms", "retval", "header", "version", "globals")

_MAX_BYTES = 16 * 2**20
_DISTORTION_LENGTHS = (4, 5, 8, 12, 14)  # that OpenCV accepts
_PINHOLE_MODELS = ("plumbbob", "rationalpolynomial", "radtan")
_OTHER_MODELS = re.compile("fisheye|equidistant|kannala|omni")
_OPENCV_MARKERS = re.compile(r"<opencv_storage|%YAML:|opencv-(nd-)?matrix")
_FISHEYE_ADVICE = (
    "Calibrate with cv2.calibrateCamera, or undistort the images and give their matrix."
)


def read_camera(path: Path) -> Camera:
    """Read a pinhole camera's calibration.

    Raises:
        GazelineError: The file is no calibration, or it may describe a lens that the pinhole model
            would get wrong, such as a fisheye.
    """
    entries = _read_entries(path)
    try:
        matrix = np.asarray_chkfinite(_look_up(entries, _MATRIX), float).reshape(3, 3)
        distortion = np.asarray_chkfinite(_look_up(entries, _DISTORTION, [0] * 5), float).ravel()
        width_px = round(float(_look_up(entries, _WIDTH, 0)))
        height_px = round(float(_look_up(entries, _HEIGHT, 0)))
        is_camera_matrix = min(matrix[0, 0], matrix[1, 1]) > 0 and matrix[2].tolist() == [0, 0, 1]
        if not is_camera_matrix or len(distortion) not in _DISTORTION_LENGTHS:
            raise ValueError
    except ValueError, TypeError, OverflowError:
        raise GazelineError(
            f"{path} needs a 3×3 camera_matrix and distortion_coefficients, as OpenCV or ROS "
            "saves them."
        ) from None
    _require_pinhole(entries, len(distortion), path)
    if _look_up(entries, _DISTORTION) is None:
        _refuse_unknown_entries(entries, path)
    size_px = (width_px, height_px) if width_px > 0 and height_px > 0 else None
    return Camera(matrix, distortion, size_px, str(path))


def read_screen_pose(path: Path) -> Floats:
    """Read the transform from a screen's frame to the camera's.

    Returns:
        A (2, 3) array: the Rodrigues rotation vector, and the translation in millimetres.
    """
    entries = _read_entries(path)
    try:
        rotation = np.ravel(_look_up(entries, _ROTATION))
        translation_mm = np.ravel(_look_up(entries, _TRANSLATION))
        return np.asarray_chkfinite([rotation, translation_mm], float).reshape(2, 3)
    except ValueError, TypeError:
        raise GazelineError(
            f"{path} is damaged, or lacks a rotation vector rvec and a translation tvec of three "
            "numbers each. Download or save it again."
        ) from None


def _require_pinhole(entries: Entries, coefficient_count: int, path: Path) -> None:
    """Refuse a file that names another lens model, or that has a fisheye's four coefficients."""
    names_its_model = False
    for key, value in entries.items():
        name, text = _canonical(key), _canonical(str(value))
        if "fisheye" in name:
            names_its_model = True
            is_pinhole = text in ("0", "0.0", "false")
        elif name == "distortionmodel":
            names_its_model = True
            is_pinhole = text in _PINHOLE_MODELS
        elif name.endswith(("model", "type")):
            is_pinhole = not _OTHER_MODELS.search(text)
        else:
            is_pinhole = name != "xi"  # That is an omnidirectional camera's mirror parameter.
        if not is_pinhole:
            raise GazelineError(
                f"{path} has {key}: {value}, but only the pinhole model with OpenCV's usual "
                f"distortion (plumb_bob or rational_polynomial in ROS) is read. {_FISHEYE_ADVICE}"
            )
    if coefficient_count == 4 and not names_its_model:
        raise GazelineError(
            f"{path} has four distortion coefficients, as a fisheye calibration has. If they are a "
            f"pinhole camera's k1, k2, p1 and p2, add a fifth of 0. Otherwise: {_FISHEYE_ADVICE}"
        )


def _refuse_unknown_entries(entries: Entries, path: Path) -> None:
    """Refuse a file in which the distortion might be under a name that is not known."""
    known = {*_MATRIX, *_WIDTH, *_HEIGHT, *_ROTATION, *_TRANSLATION, *_METADATA}
    unknown = [key for key in entries if _canonical(key) not in known]
    if unknown:
        raise GazelineError(
            f"{path} has no distortion_coefficients, but has {', '.join(unknown[:8])}. If the "
            "distortion is there, give it that name, as k1, k2, p1, p2 and k3. If the lens has "
            "none, add distortion_coefficients of five zeros."
        )


def _look_up(entries: Entries, names: tuple[str, ...], default: object = None) -> Any:
    """Return the entry under the first of `names` that the file has."""
    by_name = {_canonical(key): value for key, value in entries.items()}
    for name in names:
        if name in by_name:
            return by_name[name]
    return default


def _canonical(name: str) -> str:
    return name.lower().replace("_", "")


def _read_entries(path: Path) -> Entries:
    """Return the file's top-level entries, with each matrix as its numbers."""
    require_file(path, "Give the calibration's file.")
    if path.stat().st_size > _MAX_BYTES:
        raise GazelineError(f"{path} is over 16 MiB, so it is no camera file.")
    if path.suffix.lower() == ".mat":
        return read_matlab(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
        # OpenCV's dialect is not valid YAML, and its parser rejects much that is.
        content = _parse_opencv(text) if _OPENCV_MARKERS.search(text) else _parse_yaml(text)
    except MarkedYAMLError as error:
        raise GazelineError(
            f"{path} is no camera file, since line {error.problem_mark.line + 1} is not valid "
            f"YAML: {error.problem}."
        ) from None
    except cv2.error, SystemError, ValueError, YAMLError, RecursionError:
        content = None
    if not isinstance(content, dict):
        raise GazelineError(
            f"{path} is no camera file: OpenCV's XML or YAML or ROS's YAML, in UTF-8, or a .mat."
        )
    entries = {}
    for key, value in content.items():
        is_ros_matrix = isinstance(value, dict) and "data" in value
        entries[str(key)] = value["data"] if is_ros_matrix else value
    return entries


def _parse_yaml(text: str) -> Any:
    """Return the first document, since `rostopic echo` prints one for each message."""
    if any(isinstance(event, AliasEvent) for event in YAML(typ="safe").parse(text)):
        raise ValueError("Aliases can expand without bound.")
    return next(YAML(typ="safe").load_all(text), None)


def _parse_opencv(text: str) -> Any:
    storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    return _opencv_value(storage.root())


def _opencv_value(node: cv2.FileNode) -> Any:
    if node.isMap():
        keys = node.keys()
        if "dt" in keys:  # Only a matrix states a data type.
            return node.mat()
        return {key: _opencv_value(node.getNode(key)) for key in keys}
    if node.isSeq():
        return [_opencv_value(node.at(index)) for index in range(node.size())]
    return node.string() if node.isString() else node.real()
