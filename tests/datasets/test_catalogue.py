"""A stranger can add a reader by following docs/datasets.md."""

import re
import sys

import native
import pytest
from support import ROOT

from gazeline.datasets import readers
from gazeline.datasets.build import build_store
from gazeline.datasets.catalogue import open_dataset
from gazeline.datasets.dataset import Request
from gazeline.errors import GazelineError
from gazeline.pipeline import normalize, split
from gazeline.storage.config import layout
from gazeline.storage.params import set_params
from gazeline.storage.samples.sample import Skipped
from gazeline.storage.samples.store import Store
from gazeline.workspace.defaults import first_params

SECTION = (ROOT / "docs/datasets.md").read_text("utf-8").split("## Adding a dataset")[1]
DOCUMENTED = re.search(r"```python\n(.*?)```", SECTION, re.DOTALL)[1]
# The example of the first release showed no imports, so it gets those of today's page.
RELEASED = (
    DOCUMENTED.split("SOURCE =")[0]
    + r"""
def find(folder: Path, request: Request) -> Dataset:
    require_layout(folder, "ann/0001_-5_10.png", (".*", r".*\.png"))

    def person(home: Path) -> Person:
        paths = matches(home, r".*\.png")

        def read() -> Items:
            for path in paths:
                image, (_, *gaze_deg) = read_image(path), map(float, path.stem.split("_"))
                patch = cut_patch(image, centred(image, px_per_mm=1.6))
                yield Sample(patch, home.name, path.stem, "left", *gaze_deg)

        return Person(home.name, read, files=paths, count=len(paths))

    source = Source("mine", synthetic=False, credit="…", licence="…")
    people = [person(home) for home in matches(folder, ".*")]
    return Dataset(source, people, patches=[EYE], cohort="mine", defaults={"split.folds": 5})
"""
)
PEOPLE = ["ann", "bob", "cai"]
GAZES_DEG = [(-5, 10), (2.5, -12)] * 4


@pytest.fixture
def add_reader(tmp_path, monkeypatch):
    """Return a function that saves code as the reader `mine`."""
    folder = tmp_path / "readers"
    folder.mkdir()
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(folder)])
    yield lambda code: (folder / "mine.py").write_text(code, "utf-8")
    sys.modules.pop("gazeline.datasets.readers.mine", None)


@pytest.fixture
def data(tmp_path):
    for person in PEOPLE:
        for number, (pitch_deg, yaw_deg) in enumerate(GAZES_DEG):
            path = tmp_path / "data" / person / f"{number:04d}_{pitch_deg}_{yaw_deg}.png"
            native.save_image(path, native.small_eye("left", (pitch_deg, yaw_deg)))
    return tmp_path / "data"


def build(data):
    dataset = open_dataset("mine", data, Request())
    return build_store(dataset, Request(), data.parent / "store", data.parent / "shards")


@pytest.mark.parametrize("code", [DOCUMENTED, RELEASED], ids=["documented", "released"])
def test_the_example_is_read_and_split_with_no_other_edit(add_reader, data, tiny, tmp_path, code):
    add_reader(code)
    changes = first_params(tmp_path, "mine", data, "quick", None)
    params = set_params(tmp_path / "params.yaml", changes)
    normalize.run(params)
    split.run(params)
    assert len(Store(layout.SAMPLES)) == len(PEOPLE) * len(GAZES_DEG)
    assert layout.FOLDS.read_text().split() == ["person,fold", "ann,0", "bob,1", "cai,2"]
    samples = open_dataset("mine", data, Request()).people[0].read()
    assert [(sample.true_pitch_deg, sample.true_yaw_deg) for sample in samples] == GAZES_DEG


def test_the_example_passes_over_stray_files_and_names_a_broken_image(add_reader, data):
    add_reader(DOCUMENTED)
    (data / "README.txt").touch()
    (data / "bob/0000_-5_10.png").write_text("no picture")
    store = build(data)
    assert list(store.roles) == PEOPLE
    assert store.skipped == [Skipped("bob/0000_-5_10.png", "not a readable image")]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("1.6), request.patch)", "1.6))[:36, :60]", r"shape \(36, 60\).*Pass request.patch"),
        ("person=person", "person='eve'", "a sample of 'eve' for the person 'ann'"),
        ("except UnusableError", "except KeyError", "ann cannot be used: not a readable image"),
    ],
)
def test_a_new_readers_mistakes_are_named(add_reader, data, right, wrong, message):
    add_reader(DOCUMENTED.replace(right, wrong))
    (data / "ann/0007_2.5_-12.png").write_text("no picture")
    with pytest.raises(GazelineError, match=message):
        build(data)


def test_an_edit_to_the_reader_cuts_its_shards_again(add_reader, data):
    def shard_names(code):
        add_reader(code)
        build(data)
        return set(data.parent.glob("shards/*/*.u8"))

    first = shard_names(DOCUMENTED)
    assert len(first) == len(PEOPLE)
    assert shard_names(DOCUMENTED) == first
    assert shard_names(DOCUMENTED + "# another version").isdisjoint(first)
