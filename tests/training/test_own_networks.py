import math
import sys
from pathlib import Path

import pytest
import torch
from support import OWN_NETWORK, ROOT

from gazeline.errors import GazelineError
from gazeline.models.prediction import predict_images
from gazeline.storage.config.settings import AblationModel
from gazeline.training.own_networks import own_network


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for name in ("mine", "helper", "nets", "nets.mine", "nets.helper"):
        sys.modules.pop(name, None)


def load(source, name="mine:Net"):
    Path("mine.py").write_text(source)
    return own_network(AblationModel(name, "mine.py"))


@pytest.mark.parametrize(("result", "sigma_deg"), [("gaze", 1), ("gaze, 0 * gaze + 7", 50**0.5)])
def test_sigma_is_optional(result, sigma_deg):
    network = load(OWN_NETWORK.replace("return gaze", f"return {result}"))
    prediction = predict_images(network, torch.rand(5, 1, 64, 96))
    assert prediction.gaze_deg.shape == (5, 2)
    assert math.isclose(prediction.sigma_deg.mean().item(), sigma_deg, rel_tol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("return gaze", "return gaze.T", r"must return an \(N, 2\).*returned \[\(2, 3\)\]"),
        ("return gaze", "return {'gaze': gaze}", "must return"),
        ("return gaze", "return gase", r"fails at mine.py, line \d+: NameError"),
        ("class Net(nn.Module)", "class Other(nn.Module)", "has no attribute 'Net'"),
        ("class Net(nn.Module)", "class Net", "is not a torch.nn.Module"),
        ("class Net(nn.Module)", "class Net(", "SyntaxError"),
        ("from torch", "import helper\nfrom torch", "imports helper, which DVC would not watch"),
    ],
)
def test_a_faulty_network_is_one_message(old, new, message):
    Path("helper.py").write_text("")
    with pytest.raises(GazelineError, match=message):
        load(OWN_NETWORK.replace(old, new))


def test_a_module_in_another_folder_is_not_watched_either():
    Path("nets").mkdir()
    Path("nets/helper.py").write_text("")
    with pytest.raises(GazelineError, match=r"imports nets\.helper"):
        load(f"import nets.helper\n{OWN_NETWORK}")


def test_the_manuals_example_works():
    manual = (ROOT / "docs/ablation.md").read_text()
    network = load(manual.split("```python")[1].split("```")[0])
    assert predict_images(network, torch.rand(5, 1, 64, 96)).gaze_deg.shape == (5, 2)


def test_a_package_may_import_its_own_modules():
    Path("nets").mkdir()
    Path("nets/helper.py").write_text("USES = False")
    source = f"from nets.helper import USES\n{OWN_NETWORK}\nNet.uses_synthetic = USES"
    Path("nets/mine.py").write_text(source)
    assert not own_network(AblationModel("nets.mine:Net", "nets")).uses_synthetic


def test_a_missing_file_and_a_taken_name_are_named():
    with pytest.raises(GazelineError, match=r"needs mine\.py in the workspace"):
        own_network(AblationModel("mine:Net", "mine.py"))
    Path("json.py").write_text(OWN_NETWORK)
    with pytest.raises(GazelineError, match="name of another Python module"):
        own_network(AblationModel("json:Net", "json.py"))
