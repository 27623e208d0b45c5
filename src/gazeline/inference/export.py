"""A model as one ONNX file, from patches to directions. docs/files.md has its contract."""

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
from gazeline.models.onnx_metadata import (
    BLANK_CHECKSUM,
    CHECKSUM,
    INPUTS,
    METADATA_PREFIX,
    OUTPUTS,
    TRANSFORM_KEY,
    transform_of,
    with_checksum,
)
from gazeline.models.prediction import predict_images, to_input
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.tracking.model_uri import local_model


def export_model(folder: Path | str, path: Path | str) -> None:
    """Write the published model in `folder` as ONNX, whole or not at all."""
    check_outside_stage_outputs(path)
    with local_model(folder) as local:
        content = to_onnx(local, with_transform=True)
    with atomic_write(Path(path)) as aside:
        aside.write_bytes(content)


def to_onnx(folder: Path, *, with_transform: bool = False) -> bytes:
    """Convert a published model. Only `refine --reference` needs its person transform."""
    network, card = load_model(folder, needs=["training_data", "more_training_data", "refinement"])
    model = _traced(network)
    facts = card | {CHECKSUM: BLANK_CHECKSUM}
    if with_transform and (transform := transform_of(folder, card)):
        facts[TRANSFORM_KEY] = base64.b64encode(transform).decode()
    onnx.helper.set_model_props(
        model, {METADATA_PREFIX + key: json.dumps(value) for key, value in facts.items()}
    )
    model.producer_name, model.producer_version = "gazeline", __version__
    return with_checksum(model.SerializeToString())


class _Whole(nn.Module):
    """With the mirroring of right eyes inside, so that no caller can get it wrong."""

    def __init__(self, network: GazeNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, patches: Tensor, is_right: Tensor) -> tuple[Tensor, ...]:
        images = mirror_images(to_input(patches.float()), is_right)
        gaze_deg, sigma_deg, landmarks_px = predict_images(self.network, images)
        return mirror_gaze(gaze_deg, is_right), sigma_deg, mirror_landmarks(landmarks_px, is_right)


def _traced(network: GazeNetwork) -> onnx.ModelProto:
    whole = _Whole(network).eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    example = torch.zeros(2, *network.patch.shape, dtype=torch.uint8), torch.zeros(2).bool()
    file = io.BytesIO()
    # The older exporter, which warns that it is: the newer takes ten times as long, and `predict`
    # converts a model's folder each time that it starts.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            whole,
            example,
            file,  # type: ignore[arg-type]
            input_names=INPUTS,
            output_names=OUTPUTS,
            dynamic_axes={name: {0: "batch"} for name in INPUTS + OUTPUTS},
            opset_version=18,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
