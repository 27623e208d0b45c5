"""`export_model` writes a model as one ONNX file, from patches to gaze.

docs/files.md describes the file's inputs, outputs and metadata.
"""

import base64
import io
import json
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from gazeline import __version__
from gazeline.files import atomic_write
from gazeline.geometry.mirroring import mirror_gaze, mirror_images, mirror_landmarks
from gazeline.models.bundle import load_model
from gazeline.models.network import GazeNetwork
from gazeline.models.prediction import predict_images, to_input
from gazeline.storage.onnx_metadata import (
    BLANK_CHECKSUM,
    CHECKSUM,
    HEAD_POSE_INPUT,
    INPUTS,
    METADATA_PREFIX,
    OUTPUTS,
    TRANSFORM_KEY,
    transform_of,
    with_checksum,
)
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.tracking.model_uri import local_model


def export_model(folder: Path | str, path: Path | str) -> None:
    """Write a published model as one ONNX file, whole or not at all.

    The file can be used wherever the folder can. It holds the model's card and its person
    transform, and `predict` starts sooner from it, without torch.

    Args:
        folder: A published model's folder, or a URI in the current workspace's registry, such as
            `models:/gazeline@champion`.
        path: The `.onnx` file to write. An existing one is replaced.

    Raises:
        GazelineError: The model is missing or damaged, or `path` lies in a stage's output, which
            the next run would delete.

    Example:
        Export a workspace's model, and use the file::

            import gazeline

            gazeline.export_model("outputs/model", "gaze.onnx")
            estimator = gazeline.GazeEstimator("gaze.onnx")
    """
    check_outside_stage_outputs(path)
    with local_model(folder) as local:
        content = to_onnx(local, with_transform=True)
    with atomic_write(Path(path)) as temporary:
        temporary.write_bytes(content)


def to_onnx(folder: Path, *, with_transform: bool = False) -> bytes:
    """Return a published model as ONNX. Only `refine --reference` needs its person transform."""
    network, card = load_model(folder, needs=["training_data", "more_training_data", "refinement"])
    metadata = card | {CHECKSUM: BLANK_CHECKSUM}
    transform = transform_of(folder, card) if with_transform else None
    if transform:
        metadata[TRANSFORM_KEY] = base64.b64encode(transform).decode()

    model = _trace(network)
    properties = {METADATA_PREFIX + key: json.dumps(value) for key, value in metadata.items()}
    onnx.helper.set_model_props(model, properties)
    model.producer_name, model.producer_version = "gazeline", __version__
    # ONNX has no checksum of its own. A file with damaged weights would load and give wrong gaze,
    # so each file holds its own hash, which `OnnxModel` checks.
    return with_checksum(model.SerializeToString())


class _PatchesToGaze(nn.Module):
    """This wraps a network with the mirroring of right eyes, so that no caller can get it wrong."""

    def __init__(self, network: GazeNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, patches: Tensor, is_right: Tensor, head_deg: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        images = mirror_images(to_input(patches.float()), is_right)
        if head_deg is not None:
            head_deg = mirror_gaze(head_deg, is_right)
        gaze_deg, sigma_deg, landmarks_px = predict_images(self.network, images, head_deg)
        return mirror_gaze(gaze_deg, is_right), sigma_deg, mirror_landmarks(landmarks_px, is_right)


def _trace(network: GazeNetwork) -> onnx.ModelProto:
    module = _PatchesToGaze(network).eval()
    module.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    patches = torch.zeros(2, *network.patch.shape, dtype=torch.uint8)
    is_right = torch.zeros(2, dtype=torch.bool)
    inputs = dict(zip(INPUTS, (patches, is_right), strict=True))
    if network.uses_head_pose:
        inputs[HEAD_POSE_INPUT] = torch.zeros(2, 2)
    file = io.BytesIO()
    # This is the TorchScript exporter, which warns that it is deprecated. With torch 2.13, the
    # current one takes some thirty times as long, and `predict` converts a model's folder each time
    # that it starts. So pyproject.toml bounds torch at a version that still has this one.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=OUTPUTS,
            dynamic_axes={name: {0: "batch"} for name in [*inputs, *OUTPUTS]},
            opset_version=18,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
