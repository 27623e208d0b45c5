"""This module is what MLflow loads as a registered model. It takes whole pictures, or patches."""

import base64
import io
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gazeline.errors import GazelineError, UnusableError
from gazeline.geometry.patch import Image
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.face_gaze import FaceGaze
from gazeline.media.images import read_image
from gazeline.tracking.pyfunc import PatchModel, as_bytes, refusing_bad_requests

_INPUTS = ({"pictures"}, {"patches", "is_right"}, {"patches", "is_right", "head_deg"})


class ServedModel:
    """This model answers MLflow's requests. docs/deployment.md describes them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._patch_model = PatchModel(folder)
        # The server answers on several threads, and an estimator serves only one at a time.
        self._lock = threading.Lock()

    def predict(self, inputs: Any) -> dict[str, Any]:
        """Return the faces in `pictures`, or the gaze of `patches`."""
        with refusing_bad_requests():
            if not isinstance(inputs, Mapping) or set(inputs) not in _INPUTS:
                raise GazelineError(
                    "The inputs are either pictures, or patches with is_right and, if it is "
                    "known, head_deg."
                )
            if "patches" in inputs:
                return self._patch_model.predict(inputs)
            with self._lock:
                return self._predict_pictures(inputs["pictures"])

    @cached_property
    def _estimator(self) -> GazeEstimator:
        """Load the face model only now, so that a server of patches never downloads it."""
        return GazeEstimator(self._folder, allow_synthetic=True)

    def _predict_pictures(self, pictures: Any) -> dict[str, Any]:
        is_array = isinstance(pictures, np.ndarray) and pictures.ndim > 0
        if not (is_array or isinstance(pictures, list | tuple)):
            raise GazelineError("The input pictures must be a list, even if there is only one.")
        rows = []
        for number, picture in enumerate(pictures):
            for face in self._faces_in(picture):
                cells = {name: value for name, value in vars(face).items() if name != "eyes"}
                rows.append({"picture": number, **cells})
        return {"faces": rows, "caveat": self._estimator.caveat}

    def _faces_in(self, picture: Any) -> list[FaceGaze]:
        try:
            image = _decode(picture)
        except UnusableError as reason:
            return [self._estimator.without_face(str(reason))]
        return self._estimator.estimate(image)


def _decode(picture: Any) -> Image:
    """Return the image in a file's bytes, in base64 text of them, or in an array of pixels.

    Text is never taken for a path or an address, which would let a client read the server's files.
    """
    if isinstance(picture, str):
        try:
            picture = base64.b64decode("".join(picture.split()), validate=True)
        except ValueError:
            raise UnusableError("not a picture's file in base64") from None
    if isinstance(picture, bytes):
        return read_image(io.BytesIO(picture), 3)
    return as_bytes(np.asarray(picture), "pictures")


def _load_pyfunc(data_path: str) -> ServedModel:
    """Load a model's folder. MLflow looks for a function of this name."""
    return ServedModel(Path(data_path))
