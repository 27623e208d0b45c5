import re
from pathlib import Path

import pytest

from gazeline.errors import GazelineError
from gazeline.storage.params import load_params, parse_assignments, set_params

PATH = Path("params.yaml")
pytestmark = pytest.mark.usefixtures("tiny")


def edit(old, new):
    text = PATH.read_text()
    assert old in text
    PATH.write_text(text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.epoch=3", "train.epoch is not a param. Did you mean train.epochs?"),
        ("train=3", "train is not a param"),
        ("train.epochs=0", "train.epochs is 0"),
        ("train.epochs=2.5", "train.epochs is 2.5"),
        ("train.epochs=true", "train.epochs is true"),
        ("train.epochs=", "train.epochs is null"),
        ("train.learning_rate=.nan", "train.learning_rate is NaN"),
        ("loss.gaze_weight=.inf", "loss.gaze_weight is Infinity"),
        ("compute.precision=fp8", "compute.precision"),
        ("split.folds=1", "split.folds must count from 0"),
        ("split.folds=[0, 2]", "split.folds must count from 0"),
        ("synthesize.yaw_deg=[10, -10]", "synthesize.yaw_deg must be [lowest, highest]"),
        ("normalize.dataset=columbia", "normalize.path must name the folder"),
        ("normalize.path=mine", "normalize.path must be src/gazeline/synthesis for demo"),
        ("model.name=resnet", "model.name is"),
        ("model.name=mine:Net", "gazeline ablate module:Class"),
        ("model.initial_weights=imagenet", "model.width must be 64"),
        ("ablation={a: {name: a, code: a}}", "ablation.a.name must be module:Class or one of"),
        ("ablation={a-B: {name: 'a:B', code: b.py}}", "ablation.a-B.code must be a.py or a"),
        ("ablation={x: {name: 'a:B', code: a.py}}", "ablation.x must be called a-B"),
        ("tracking.uri=https://me:secret@host", "MLFLOW_TRACKING_PASSWORD"),
        ("parallel=dask", "parallel must be none, local, ray"),
        ("normalize.patch=face", "the demo has only grey eyes"),
        ("seed", "is not KEY=VALUE"),
        ("seed=[", "The value of seed"),
    ],
)
def test_a_bad_change_is_refused_by_name_and_nothing_is_written(assignment, message):
    before = PATH.read_bytes()
    with pytest.raises(GazelineError, match=re.escape(message)):
        set_params(PATH, parse_assignments(["seed=5", assignment]))
    assert PATH.read_bytes() == before


def test_changes_are_written_and_comments_stay():
    changes = [
        "train.learning_rate=1e-5",
        "split.folds=4",
        "normalize.dataset=table",
        "normalize.path=007",
    ]
    set_params(PATH, parse_assignments(changes))
    params = load_params()
    assert params.train.learning_rate == 1e-5
    assert params.split.folds == [0, 1, 2, 3]
    assert params.normalize.path == "007"
    assert "# of each batch" in PATH.read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  threads:", "  thread:", "compute.thread is not a param. Did you mean compute.threads?"),
        ("  threads:", "  thread:", "compute.threads is missing"),
        ("seed: 0", "seed: 0\nextra: 1", "extra is not a param"),
        ("seed: 0", "seed: 0\nseed: 1", 'line 4, is not valid YAML: found duplicate key "seed"'),
        ("  threads:", "\tthreads:", "is not valid YAML"),
        ("seed: 0", "seed: &a 0\nx: [" + "*a, " * 30 + "]", "over 20 aliases"),
    ],
)
def test_a_bad_file_is_refused_by_name(old, new, message):
    edit(old, new)
    with pytest.raises(GazelineError, match=re.escape(message)):
        load_params()


def test_a_file_saved_on_windows_is_the_same(tiny):
    PATH.write_text(PATH.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_params() == tiny


@pytest.mark.parametrize("start", ["random", "shipped"])
def test_another_design_keeps_a_gaze_model_as_its_start_only_if_told_to(start):
    before = set_params(PATH, {"model.initial_weights": "shipped"})
    with pytest.raises(GazelineError, match=r"Also set model\.initial_weights"):
        set_params(PATH, {"model.name": "baseline"})
    assert load_params(PATH) == before
    assert set_params(PATH, {"model.name": before.model.name}) == before
    model = set_params(PATH, {"model.name": "baseline", "model.initial_weights": start}).model
    assert (model.name, model.initial_weights) == ("baseline", start)
