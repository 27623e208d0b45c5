import json

import numpy as np
import pytest

from gazeline.errors import GazelineError
from gazeline.geometry.mirroring import View
from gazeline.models.bundle import load_model, save_model
from gazeline.models.prediction import estimate_patches


def test_a_saved_model_gives_the_same_answers(network, patches, tmp_path):
    network.sigma_scale *= 3
    save_model(network, tmp_path, {"epochs": 7})
    loaded, card = load_model(tmp_path)
    assert card["epochs"] == 7
    view = View(np.zeros(len(patches), bool), np.zeros(len(patches)))
    before, after = (estimate_patches(each, patches, view) for each in (network, loaded))
    np.testing.assert_equal(before, after)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer gazeline"),
        ({"preprocessing": {"px_per_mm": 1.6}}, "needs patches cut as"),
        ({"architecture": {"name": "hgn", "width": 5, "decoder_width": 8}}, "damaged"),
        ({"architecture": {"name": "os:abort"}}, "never runs code"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(network, tmp_path, change, message):
    save_model(network, tmp_path, {})
    card = tmp_path / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(GazelineError, match=message):
        load_model(tmp_path)


@pytest.mark.parametrize("ending", [b"", bytes(range(100))])
def test_truncated_or_altered_weights_are_refused(network, tmp_path, ending):
    save_model(network, tmp_path, {})
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100] + ending)
    with pytest.raises(GazelineError, match="damaged"):
        load_model(tmp_path)
