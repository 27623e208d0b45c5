"""`dvc.yaml` lists all the code that each stage uses, and no other."""

from pathlib import Path

import grimp
import pytest
from ruamel.yaml import YAML
from support import ROOT

from gazeline.files import PACKAGE
from gazeline.storage.config import layout
from gazeline.training.jobs import TRAINING_CODE

STAGES = {
    name: stage.get("do", stage)
    for name, stage in YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"].items()
}
# `link` runs before DVC can see the package, and `publish` records the whole package.
COMPUTING = [name for name in STAGES if name not in ("link", "publish")]

# These report progress, faults and curves, and shape no output.
REPORTING = ("gazeline.errors", "gazeline.progress", "gazeline.machine", "gazeline.tracking")
# What a module uses without importing it by name.
ALSO_USED = {
    "datasets/catalogue.py": "datasets/readers",
    "refinement/transform_network.py": "refinement/person_transform.safetensors",
    "evaluation/pages/rendering.py": "evaluation/pages/templates",
    "training/jobs.py": "training/__main__.py",  # the same training, on a bare node
}


@pytest.fixture(scope="module")
def graph():
    return import_graph()


def import_graph():
    return grimp.build_graph("gazeline", exclude_type_checking_imports=True, cache_dir=None)


def files_under(name):
    path = PACKAGE / name
    assert path.exists(), f"{name} is not in the package"
    found = [each for each in (path, *path.rglob("*")) if each.is_file()]
    return {
        each.relative_to(PACKAGE).as_posix() for each in found if "__pycache__" not in each.parts
    }


def used_files(graph, stage):
    """Follow the imports from the stage's module, those inside functions too."""
    script = Path(STAGES[stage]["cmd"].split()[1])
    files, waiting = set(), [f"pipeline/{script.name}"]
    while waiting:
        file = waiting.pop()
        if file in files:
            continue
        files.add(file)
        if file in ALSO_USED:
            waiting += files_under(ALSO_USED[file])
        if file.endswith(".py"):
            module = "gazeline." + file.removesuffix(".py").replace("/", ".")
            for other in graph.find_modules_directly_imported_by(module.removesuffix(".__init__")):
                if not other.startswith(REPORTING):
                    path = other.removeprefix("gazeline").lstrip(".").replace(".", "/")
                    is_package = (PACKAGE / path).is_dir()
                    waiting.append(
                        f"{path}/__init__.py".lstrip("/") if is_package else f"{path}.py"
                    )
    return files


def listed_files(stage):
    names = [dep.removeprefix("${src}/") for dep in STAGES[stage]["deps"] if "${src}/" in dep]
    return set().union(*map(files_under, names))


def watched_as_data(stage):
    """These draw eyes only if their data's path is the renderer's folder, which DVC watches."""
    if stage in ("normalize", "train_on"):
        return files_under("synthesis") - {"synthesis/unityeyes.py"}
    return set()


@pytest.mark.parametrize("stage", COMPUTING)
def test_a_stage_lists_what_it_uses_and_nothing_else(graph, stage):
    used, listed = used_files(graph, stage), listed_files(stage)
    assert sorted(used - listed - watched_as_data(stage)) == [], f"Add these to {stage}'s deps."
    unused = [file for file in listed - used if not file.endswith("__init__.py")]
    assert sorted(unused) == [], f"Take these out of {stage}'s deps."
    assert STAGES[stage]["cmd"].split()[1] in STAGES[stage]["deps"]


def test_publish_depends_on_the_whole_package():
    assert "${src}" in STAGES["publish"]["deps"]


@pytest.mark.parametrize("stage", ["pretrain", "train", "train_final", "ablate"])
def test_a_checkpoints_key_covers_the_code_that_trains(graph, stage):
    """With less, a training would resume old weights. With more, DVC would miss a changed key."""
    keyed = set().union(*map(files_under, TRAINING_CODE))
    assert keyed <= listed_files(stage)
    of_training = {file for file in used_files(graph, "train") if not file.startswith("pipeline/")}
    assert of_training <= keyed


def test_forgetting_covers_every_output_that_is_made_from_people():
    left = []
    for stage in STAGES.values():
        for out in stage["outs"]:
            path = Path(out if isinstance(out, str) else next(iter(out)))
            if not any(map(path.is_relative_to, layout.FROM_PEOPLE + layout.FROM_NOBODY)):
                left.append(path)
    assert left == [layout.FOLDS]
