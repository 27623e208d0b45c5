"""The Face Landmarker's two networks, run by OpenCV, and its average face."""

import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from scipy.special import expit

from gazeline.faces.mesh import FACE_HEIGHT_MM, Mesh, levelling_deg
from gazeline.faces.model_file import face_model
from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import Crop, Image, Patch, cut_patch

_DETECTOR_PX, _MIN_SCORE = 128, 0.5
_MESH_INPUT = Patch("face", 256, 256, 256 / (1.5 * FACE_HEIGHT_MM), "rgb")
# The detector's boxes are offsets from these: two at each cell of one grid, six of a coarser one.
_ANCHORS_PX = np.concatenate(
    [
        np.repeat((np.mgrid[:cells, :cells].T.reshape(-1, 2) + 0.5) * _DETECTOR_PX / cells, each, 0)
        for cells, each in ((16, 2), (8, 6))
    ]
)


class Window(NamedTuple):
    """A square of an image, which may reach past its edges."""

    left_px: int
    top_px: int
    side_px: int


class RigidFace(NamedTuple):
    """The average face's landmarks that no expression moves."""

    landmarks: list[int]
    points_mm: Floats  # (N, 3), on the axes of `FACE_MM`
    weights: Floats


class Landmarker:
    """It reads RGB images, on one thread at a time."""

    def __init__(self, path: Path | str | None = None) -> None:
        with zipfile.ZipFile(face_model(path)) as parts:
            self._detector, self._mesher = (
                cv2.dnn.readNetFromTFLite(np.frombuffer(parts.read(f"{name}.tflite"), np.uint8))
                for name in ("face_detector", "face_landmarks_detector")
            )
            self.rigid = _rigid_face(parts.read("geometry_pipeline_metadata_landmarks.binarypb"))

    def detect(self, image: Image, window: Window) -> list[Crop]:
        """The faces that fill a seventh of `window` or more and show an eye, the surest first."""
        self._detector.setInput(cv2.dnn.blobFromImage(_shrunk(image, window), 1 / 127.5) - 1)
        (offsets_px,), (logits,) = self._detector.forward(["regressors", "classificators"])
        scores = expit(logits[:, 0])
        found = scores > _MIN_SCORE
        pairs_px = offsets_px[found].reshape(-1, 8, 2) + _ANCHORS_PX[found, None]
        sizes_px = offsets_px[found, 2:4]
        boxes_px = np.hstack([pairs_px[:, 0] - sizes_px / 2, sizes_px])
        zoom = window.side_px / _DETECTOR_PX
        points_px = pairs_px * zoom - 0.5 + window[:2]  # the centre, the size, then the two eyes
        eyes_px = points_px[:, 2:4]
        has_eye = ((eyes_px >= 0) & (eyes_px < image.shape[1::-1])).all(2).any(1)
        return [
            Crop(
                centre_px=(points_px[best, 0, 0], points_px[best, 0, 1]),
                px_per_mm=float(sizes_px[best].max()) * zoom / FACE_HEIGHT_MM,
                roll_deg=levelling_deg(*eyes_px[best]),
            )
            for best in cv2.dnn.NMSBoxes(boxes_px.tolist(), scores[found].tolist(), 0, 0.3)
            if has_eye[best]
        ]

    def mesh(self, image: Image, region: Crop, passes: int = 1) -> Mesh:
        """Each further pass looks where the last one found the face."""
        self._mesher.setInput(cv2.dnn.blobFromImage(cut_patch(image, region, _MESH_INPUT), 1 / 255))
        points, logit = self._mesher.forward(["Identity", "Identity_1"])
        points_px = points.reshape(-1, 3).astype(float)
        flat_px = region.to_source(points_px[:, :2] - 0.5, _MESH_INPUT)
        depth_px = points_px[:, 2] * region.px_per_mm / _MESH_INPUT.px_per_mm
        mesh = Mesh(np.column_stack([flat_px, depth_px]), float(expit(logit.item())))
        return mesh if passes == 1 else self.mesh(image, mesh.region, passes - 1)


def _shrunk(image: Image, window: Window) -> Image:
    """The window at the detector's size, black beyond the image."""
    left_px, top_px, side_px = window
    inside = image[max(top_px, 0) : max(top_px + side_px, 0)]
    inside = inside[:, max(left_px, 0) : max(left_px + side_px, 0)]
    zoom, shrunk = _DETECTOR_PX / side_px, np.zeros((_DETECTOR_PX, _DETECTOR_PX, 3), np.uint8)
    x_px, y_px = (int(max(-start_px, 0) * zoom) for start_px in (left_px, top_px))
    width_px, height_px = (int(size_px * zoom + 1e-6) for size_px in inside.shape[1::-1])
    if width_px and height_px:
        # Averaging is quick only by a whole factor.
        fine = cv2.resize(inside, (2 * width_px, 2 * height_px))
        place = shrunk[y_px : y_px + height_px, x_px : x_px + width_px]
        place[:] = cv2.resize(fine, (width_px, height_px), interpolation=cv2.INTER_AREA)
    return shrunk


def _rigid_face(metadata: bytes) -> RigidFace:
    """From MediaPipe's GeometryPipelineMetadata, by the numbers of its fields."""

    def field(message: bytes, number: int) -> list[Any]:
        fields = UnknownFieldSet(Empty.FromString(message))
        return [each.data for each in fields if each.field_number == number]

    def floats(bits: list[int]) -> Floats:
        return np.array(bits, np.uint32).view(np.float32).astype(float)

    vertices_cm = floats(field(field(metadata, 1)[0], 3)).reshape(-1, 5)[:, :3]
    basis = field(metadata, 2)
    landmarks = [field(entry, 1)[0] for entry in basis]
    weights = floats([field(entry, 2)[0] for entry in basis])
    return RigidFace(landmarks, vertices_cm[landmarks] * [10, -10, -10], weights / weights.sum())
