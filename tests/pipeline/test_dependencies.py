"""`dvc.yaml` lists the code that each stage really uses."""

from pathlib import Path

import grimp
import pytest
from ruamel.yaml import YAML
from support import ROOT

from gazeline.storage import layout
from gazeline.training.jobs import code_of

STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
# These check, name, save or show things, and compute nothing.
NO_EFFECT = (
    *("errors", "progress", "tracking", "pipeline/train.py", "pipeline/pretrain.py"),
    *("storage/settings.py", "storage/layout.py", "storage/files.py", "storage/tensors.py"),
    *("storage/card.py", "storage/params.py", "storage/samples.py", "storage/shards.py"),
)
# The trainings share a module, but only the folds read the split.
UNUSED = {"pretrain": ("storage/split.py",), "train_final": ("storage/split.py",)}
UNUSED["train_on"] = ("synthesis",)


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("gazeline", cache_dir=None)


def listed_code(name):
    deps = STAGES[name].get("do", STAGES[name])["deps"]
    # Under the default params, both data paths are the renderer's.
    deps = [
        "${src}/synthesis" if dep.endswith(".path}") and "item" not in dep else dep for dep in deps
    ]
    return tuple(dep.removeprefix("${src}").lstrip("/") for dep in deps if "${src}" in dep)


@pytest.mark.parametrize("name", [name for name in STAGES if name != "link"])
def test_every_imported_module_is_a_dependency(graph, name):
    command = STAGES[name].get("do", STAGES[name])["cmd"]
    module = f"gazeline.pipeline.{Path(command.split()[1]).stem}"
    used = {module, *graph.find_upstream_modules(module)}
    if "gazeline.datasets.readers" in used:  # which imports them by name
        used |= graph.find_upstream_modules("gazeline.datasets.readers", as_package=True)
    files = {
        other.removeprefix("gazeline.").replace(".", "/") + ".py"
        for other in used
        if not graph.find_children(other)
    }
    covered = listed_code(name) + NO_EFFECT + UNUSED.get(name, ())
    assert len(files) > 4
    assert [file for file in files if not file.startswith(covered)] == []


def test_forgetting_covers_every_output_that_is_made_from_people():
    outs = [
        out if isinstance(out, str) else next(iter(out))
        for name, stage in STAGES.items()
        if name not in ("link", "synthesize", "backbone", "pretrain")
        for out in stage.get("do", stage)["outs"]
    ]
    left = [out for out in outs if not any(map(Path(out).is_relative_to, layout.FROM_PEOPLE))]
    assert left == ["folds.csv"]


@pytest.mark.parametrize(
    ("stage", "training", "ablation_key"),
    [
        ("pretrain", "pretrain", ""),
        ("train", "0", ""),
        ("train_final", "final", ""),
        ("ablate", "0", "mtl"),
    ],
)
def test_a_checkpoints_key_covers_the_code_that_its_stage_lists(stage, training, ablation_key):
    assert sorted(code_of(training, ablation_key)) == sorted(listed_code(stage))
