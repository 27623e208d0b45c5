"""This module traces a torch network into ONNX, from patches to gaze.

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
    module.to(memory_format=torch.contiguous_format)
    patches = torch.zeros(2, *network.patch.shape, dtype=torch.uint8)
    is_right = torch.zeros(2, dtype=torch.bool)
    inputs = dict(zip(INPUTS, (patches, is_right), strict=True))
    if network.uses_head_pose:
        inputs[HEAD_POSE_INPUT] = torch.zeros(2, 2)
    file = io.BytesIO()
    # This is the TorchScript exporter, which warns that it is deprecated. With torch 2.13, the
    # current one takes some thirty times as long, and `predict` converts a model's folder when it
    # first meets it. So pyproject.toml bounds torch at a version that still has this one.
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
