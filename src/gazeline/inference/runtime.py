"""This module runs a published model on the CPU, with ONNX Runtime."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnxruntime

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Convention, Floats
from gazeline.geometry.mirroring import View
from gazeline.geometry.patch import PATCHES, Image
from gazeline.inference.conversions import converted
from gazeline.machine import core_count
from gazeline.models.estimates import Estimates
from gazeline.refinement.default_method.correction import MAX_SIGMAS
from gazeline.storage.card import SHIPPED, SHIPPED_MODEL, WEIGHTS_HASH
from gazeline.storage.onnx_metadata import (
    CHECKSUM,
    HEAD_POSE_INPUT,
    INPUTS,
    OUTPUTS,
    card_in,
    checksum_matches,
)
from gazeline.tracking.model_uri import SHIPPED_NAME, local_model

_MAX_BYTES = 2**30
_MAX_THREADS = 8  # a frame is a batch of only two patches
_LOG_ONLY_FATAL = 4


class OnnxModel:
    """This is a gaze network that is ready to run, with the facts of its card.

    Attributes:
        card: The model's card.
        digest: The hash of its weights, which a folder and its exported file share.
        patch: The kind of patch that it reads.
        convention: Whether its training labels were scaled or unscaled.
        uses_head_pose: Whether head pose is one of its inputs.
        is_synthetic: Whether it was only ever tried on synthetic eyes, as the demo's model is.
        usual_sigma_deg: The typical length of its (pitch, yaw) sigma, if the card has that.
    """

    def __init__(self, path: Path | str | None = None) -> None:
        """Load an exported file, a folder or a registry URI. The last two are converted once.

        Without a path, or by the name `shipped`, it is the model that ships with gazeline.
        """
        if path is None:
            path = SHIPPED_NAME
        self.path = Path(path)
        with local_model(path) as local:
            content = _read_onnx(local)
        try:
            self._load(content)
        except GazelineError:
            raise
        except Exception:  # ONNX Runtime's errors share no narrower class
            raise GazelineError(
                f"{self.path} is damaged, or is no gazeline model. Export or copy it again."
            ) from None

    @property
    def max_sigma_deg(self) -> float:
        """Return the length of sigma beyond which an eye is too unclear to be trusted."""
        return MAX_SIGMAS * self.usual_sigma_deg if self.usual_sigma_deg else np.inf

    def estimate(self, patches: Image, view: View, head_deg: Floats | None = None) -> Estimates:
        """Return the estimates for a batch of patches that are not mirrored.

        `head_deg` is their (N, 2) head pose in the frame of the gaze, with NaN where it is unknown.
        """
        # The graph mirrors right eyes and their answers itself, so only the rotation is left.
        rotation = replace(view, is_right=np.zeros_like(view.is_right))
        inputs: dict[str, object] = dict(zip(INPUTS, (patches, view.is_right), strict=True))
        if self.uses_head_pose:
            if head_deg is None:
                head_deg = np.full((len(patches), 2), np.nan)
            inputs[HEAD_POSE_INPUT] = rotation.gaze_to_model(head_deg).astype(np.float32)
        outputs = self._session.run(OUTPUTS, inputs)
        gaze_deg, sigma_deg, landmarks_px = (values.astype(float) for values in outputs)
        return Estimates(
            rotation.gaze_from_model(gaze_deg), rotation.sigma_from_model(sigma_deg), landmarks_px
        )

    def __getstate__(self) -> dict[str, object]:
        """Leave the session out, since it cannot be sent to another process."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def __setstate__(self, state: dict[str, object]) -> None:
        """Start a new session from the model's bytes."""
        vars(self).update(state)
        self._session = _start_session(self._content)

    def _load(self, content: bytes) -> None:
        self._content = content
        self._session = _start_session(content)
        self.card = card_in(self._session.get_modelmeta().custom_metadata_map, self.path)
        if not checksum_matches(content, self.card[CHECKSUM]):
            raise ValueError("The checksum does not match.")
        self.digest: str = self.card[WEIGHTS_HASH]
        self.convention: Convention = self.card["training_data"]["label_convention"]
        sources = [self.card["training_data"], *self.card["more_training_data"]]
        is_tuned_on_real_eyes = "tuning_data" in self.card
        is_rendered = all(source["synthetic"] for source in sources)
        self.is_synthetic = is_rendered and not is_tuned_on_real_eyes
        self.uses_head_pose = HEAD_POSE_INPUT in [each.name for each in self._session.get_inputs()]
        reference = self.card["refinement"] or {}
        self.usual_sigma_deg: float | None = self.card.get(
            "usual_sigma_deg", reference.get("sigma")
        )
        (self.patch,) = (
            patch for patch in PATCHES.values() if asdict(patch) == self.card["preprocessing"]
        )


def _read_onnx(path: Path) -> bytes:
    if path == SHIPPED:
        return SHIPPED_MODEL.read_bytes()
    if path.is_dir():
        return converted(path)
    if path.suffix.lower() != ".onnx" or not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise GazelineError(
            f"{path} is no model. Give a folder, such as outputs/model, or an exported .onnx file. "
            "To use the shipped model, name none."
        )
    return path.read_bytes()


def _start_session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_ONLY_FATAL  # a failure is reported once, as a GazelineError
    options.intra_op_num_threads = min(core_count(), _MAX_THREADS)
    # Idle threads must not spin, since the face networks and the decoder need the same cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
