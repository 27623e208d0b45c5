import cv2
import pytest
import torch
from safetensors.torch import load_file
from support import command

from gazeline.errors import GazelineError
from gazeline.models.resnet import ResNet18
from gazeline.pipeline.backbone import imagenet_weights
from gazeline.storage.config import layout


def test_the_weights_fill_the_backbone_and_keep_an_image_in_range(rng):
    try:
        weights = imagenet_weights()
    except GazelineError as error:
        pytest.skip(str(error))
    backbone = ResNet18(64, 3).eval()
    backbone.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    image = cv2.GaussianBlur(rng.normal(0, 3, (64, 96)), (0, 0), 2)
    features = backbone(torch.tensor(image).float().expand(1, 3, -1, -1))
    assert all(0.05 < level.std() < 20 for level in features)


def test_the_stage_needs_no_torch_for_random_weights(tiny):
    script = """
import sys
from gazeline.pipeline import backbone
from gazeline.storage.params import load_params
backbone.run(load_params())
print("torch" in sys.modules)"""
    assert command(".", "python", "-c", script).stdout == "False\n"
    assert load_file(layout.BACKBONE) == {}


def test_offline_the_message_names_the_ways_on(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    script = "from gazeline.pipeline.backbone import imagenet_weights as fetch; fetch()"
    last_line = command(tmp_path, "python", "-c", script, check=False).stderr.splitlines()[-1]
    assert "GazelineError: Cannot download" in last_line
    assert "model.initial_weights" in last_line
