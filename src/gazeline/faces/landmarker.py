"""This module downloads Google's Face Landmarker (Apache-2.0) and runs its networks.

The model is a zip file that holds a face detector, a landmark network and an average face.
MediaPipe's own package is not used, because it reports usage.
"""

import os
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pooch

from gazeline.errors import GazelineError, TransientError
from gazeline.faces.mesh import FACE_HEIGHT_MM, Mesh, RigidFace, Window, is_inside, levelling_deg
from gazeline.faces.tflite import TfliteNetwork
from gazeline.geometry.angles import Floats
from gazeline.geometry.patch import Crop, Image, Patch, cut_patch
from gazeline.progress import say
from gazeline.storage.protobuf import field_values

URL = (
    "https://storage.googleapis.com/mediapipe-models/"
    "face_landmarker/face_landmarker/float16/1/face_landmarker.task"
)
SHA256 = "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff"
PATH_VARIABLE = "GAZELINE_FACE_MODEL"

_FILE_NAME = "face_landmarker.task"

# The networks fix the two input sizes. The thresholds, and the margin by which the landmark
# network sees 1.5 times the face, are MediaPipe's defaults.
_DETECTOR_PX = 128
_MIN_SCORE = 0.5
_MAX_BOX_OVERLAP = 0.3  # intersection over union, in non-maximum suppression
_MESH_INPUT = Patch("face", 256, 256, 256 / (1.5 * FACE_HEIGHT_MM), "rgb")


class Landmarker:
    """This `FaceFinder` runs the Face Landmarker's networks."""

    is_thread_safe = True

    def __init__(self, path: Path | str | None = None) -> None:
        """Load the model from `path` or, without one, from where `face_model_path` finds it."""
        self._path = face_model_path(path).absolute()
        with zipfile.ZipFile(self._path) as parts:
            self._detector = TfliteNetwork(parts.read("face_detector.tflite"))
            self._mesh_network = TfliteNetwork(parts.read("face_landmarks_detector.tflite"))
            metadata = parts.read("geometry_pipeline_metadata_landmarks.binarypb")
        self.rigid = _read_rigid_face(metadata)
        self._anchors_px = np.concatenate([_anchor_grid_px(16, 2), _anchor_grid_px(8, 6)])

    def __reduce__(self) -> tuple[object, ...]:
        """Let another process load the file again, since a network cannot be sent to it."""
        return type(self), (self._path,)

    def detect(self, image: Image, window: Window) -> list[Crop]:
        """Return the regions of the faces in `window` that have an eye in the image."""
        shown = _detector_input(image, window) * np.float32(1 / 127.5) - 1
        outputs_px, logits = self._detector.run(shown, "regressors", "classificators")
        scores = _sigmoid(logits[:, 0])
        found = scores > _MIN_SCORE
        if not found.any():
            return []

        # Each anchor has eight pairs: the box's centre, its size, the right eye, the left eye and
        # four more key points. All but the size are offsets from the anchor.
        sizes_px = outputs_px[found, 2:4]
        pairs_px = outputs_px[found].reshape(-1, 8, 2) + self._anchors_px[found, None]
        boxes_px = np.hstack([pairs_px[:, 0] - sizes_px / 2, sizes_px])
        zoom = window.side_px / _DETECTOR_PX
        in_image_px = pairs_px * zoom - 0.5 + (window.left_px, window.top_px)

        regions = []
        for best in cv2.dnn.NMSBoxes(
            boxes_px.tolist(), scores[found].tolist(), 0, _MAX_BOX_OVERLAP
        ):
            (x_px, y_px), eyes_px = in_image_px[best, 0], in_image_px[best, 2:4]
            if is_inside(eyes_px, image).any():
                px_per_mm = float(sizes_px[best].max()) * zoom / FACE_HEIGHT_MM
                regions.append(Crop((x_px, y_px), px_per_mm, levelling_deg(*eyes_px)))
        return regions

    def mesh(self, image: Image, region: Crop, passes: int = 1) -> Mesh:
        """Return the landmarks of the face in `region`, each pass starting from the last."""
        mesh = self._run_mesh_network(image, region)
        for _ in range(passes - 1):
            mesh = self._run_mesh_network(image, mesh.region)
        return mesh

    def _run_mesh_network(self, image: Image, region: Crop) -> Mesh:
        shown = cut_patch(image, region, _MESH_INPUT) * np.float32(1 / 255)
        points, presence_logit = self._mesh_network.run(shown, "Identity", "Identity_1")
        points_px = points.reshape(-1, 3).astype(float)
        in_image_px = region.to_source(points_px[:, :2] - 0.5, _MESH_INPUT)
        depth_px = points_px[:, 2] * region.px_per_mm / _MESH_INPUT.px_per_mm
        return Mesh(np.column_stack([in_image_px, depth_px]), _sigmoid(presence_logit).item())


def face_model_path(path: Path | str | None = None) -> Path:
    """Return `path`, or else the file that GAZELINE_FACE_MODEL names, or else the download.

    Each must have the published file's hash, so that no result depends on where it came from.
    """
    chosen = path or os.environ.get(PATH_VARIABLE)
    if not chosen:
        return _download()
    if not Path(chosen).is_file():
        raise GazelineError(f"The face model {chosen} is not a file. Download it from {URL}")
    if pooch.file_hash(str(chosen)) != SHA256:
        raise GazelineError(
            f"{chosen} is damaged, or is not the face model. Download it from {URL}"
        )
    return Path(chosen)


def _download() -> Path:
    cache = pooch.os_cache("gazeline")
    if not (cache / _FILE_NAME).exists():
        say("Downloading Google's Face Landmarker, 4 MB")
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(URL, SHA256, _FILE_NAME, cache))
    except ValueError:  # pooch's error for a wrong hash
        cause = "it came damaged"
    except OSError as error:
        cause = type(error).__name__
    raise TransientError(
        f"The face model could not be downloaded into {cache} ({cause}). "
        f"Fetch {URL} yourself, and set {PATH_VARIABLE} to its path."
    )


def _sigmoid(logits: Floats) -> Floats:
    """Return the logistic function, in a form that overflows for no logit."""
    return np.asarray(0.5 + 0.5 * np.tanh(np.asarray(logits, float) / 2))


def _read_rigid_face(metadata: bytes) -> RigidFace:
    """Read MediaPipe's GeometryPipelineMetadata message, by the numbers of its fields."""

    def floats(bits: list[int]) -> Floats:
        return np.array(bits, np.uint32).view(np.float32).astype(float)

    canonical_mesh, procrustes_basis = field_values(metadata, 1)[0], field_values(metadata, 2)
    vertices_cm = floats(field_values(canonical_mesh, 3)).reshape(-1, 5)[:, :3]  # x, y, z, u and v
    landmarks = [field_values(entry, 1)[0] for entry in procrustes_basis]
    weights = floats([field_values(entry, 2)[0] for entry in procrustes_basis])
    points_mm = vertices_cm[landmarks] * [10, -10, -10]  # MediaPipe has y up and z forward
    return RigidFace(landmarks, points_mm, weights / weights.sum())


def _anchor_grid_px(cells: int, anchors_per_cell: int) -> Floats:
    """Return the (x, y) of each anchor in one of the detector's square grids, row by row."""
    centres_px = (np.mgrid[:cells, :cells].T.reshape(-1, 2) + 0.5) * _DETECTOR_PX / cells
    return np.repeat(centres_px, anchors_per_cell, axis=0)


def _detector_input(image: Image, window: Window) -> Image:
    """Return the window at the detector's size, with black where it leaves the image."""
    left_px, top_px, side_px = window
    rows = slice(max(top_px, 0), max(top_px + side_px, 0))
    columns = slice(max(left_px, 0), max(left_px + side_px, 0))
    inside = image[rows, columns]

    zoom = _DETECTOR_PX / side_px
    x_px, y_px = int(max(-left_px, 0) * zoom), int(max(-top_px, 0) * zoom)
    height_px, width_px = (int(size_px * zoom + 1e-6) for size_px in inside.shape[:2])
    shrunk = np.zeros((_DETECTOR_PX, _DETECTOR_PX, 3), np.uint8)
    if width_px and height_px:
        # OpenCV averages areas quickly only by a whole factor, so the last step is a halving.
        double = cv2.resize(inside, (2 * width_px, 2 * height_px))
        shrunk[y_px : y_px + height_px, x_px : x_px + width_px] = cv2.resize(
            double, (width_px, height_px), interpolation=cv2.INTER_AREA
        )
    return shrunk
