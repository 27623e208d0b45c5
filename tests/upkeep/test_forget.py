"""Forget someone in a workspace with a past, and search all of it for their name and bytes."""

import hashlib
import io
import shutil
import zipfile

import cv2
import polars as pl
import pytest
from running import git
from support import TINY, command, write_crops

from gazeline.storage.params import load_params, set_params
from gazeline.storage.samples.store import Store
from gazeline.tracking.registry import list_models
from gazeline.workspace.create import init_workspace

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("forget")]

NAME, EXTRA = "Zoë-Withdrawn", "Extra-Withdrawn"


def named_crops(folder, name, people):
    """The second person gets `name`, in their files' names too, and one damaged image."""
    write_crops(folder, people, frames=12)
    table = pl.read_csv(folder / "samples.csv", infer_schema=False)
    theirs = table.filter(person="001")
    (folder / name).mkdir()
    for image in theirs["image"]:
        (folder / image).rename(folder / image.replace("eyes", name))
    (folder / theirs["image"][0].replace("eyes", name)).write_text("damaged")
    theirs = theirs.with_columns(pl.col("image").str.replace("eyes", name), person=pl.lit(name))
    pl.concat([table.remove(person="001"), theirs]).write_csv(folder / "samples.csv")
    return folder


def patches_of(store, name):
    return store.patches(store.rows_of([name])[:1]).tobytes()


def readable_bytes(path):
    """A file's bytes, and also its contents if they are compressed."""
    content = path.read_bytes()
    if content.startswith(b"PAR1"):
        return content + pl.read_parquet(io.BytesIO(content)).write_ndjson().encode()
    if content.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            return content + b"".join(map(archive.read, archive.namelist()))
    return content


def holders(folder, *traces):
    """Every file of the workspace, git's own aside, that has one of these byte strings."""
    files = [path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts]
    return {
        path.relative_to(folder).as_posix()
        for path in files
        if any(trace in readable_bytes(path) for trace in traces)
    }


def cached(content):
    md5 = hashlib.md5(content).hexdigest()
    return f".dvc/cache/files/md5/{md5[:2]}/{md5[2:]}"


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """Leave-one-out, with a dataset that has left the params and a name that has changed."""
    home = tmp_path_factory.mktemp("past")
    folder = home / "ws"
    crops, more = named_crops(folder / "crops", NAME, 4), named_crops(home / "more", EXTRA, 3)
    for image in more.glob(f"{EXTRA}/*.png"):  # or they would be NAME's images
        if (patch := cv2.imread(str(image))) is not None:
            cv2.imwrite(str(image), patch[::-1])
    init_workspace(folder, "table", crops, train_on=[("table", more)])
    set_params(folder / "params.yaml", TINY | {"split.folds": 4})
    for number, version in enumerate((b"uncommitted notes", b"first notes", b"second notes")):
        (folder / "notes.bin").write_bytes(version)
        command(folder, "dvc", "add", "notes.bin", "crops")
        if number:
            git(folder, "add", "--all")
            git(folder, "commit", "--message", "Notes")
    command(folder, "gazeline", "run")
    assert not (folder / "rescued").exists()
    traces = {
        NAME: patches_of(Store(folder / "work/samples/main"), NAME),
        EXTRA: patches_of(Store(folder / "work/samples/train_on/more"), EXTRA),
        "weights": (folder / "outputs/model/model.safetensors").read_bytes(),
        "card": (folder / "outputs/model/card.json").read_bytes(),
    }
    set_params(folder / "params.yaml", {"train_on": {}, "tracking.name": "renamed"})
    command(folder, "dvc", "repro")
    return folder, traces


def test_what_remains_is_what_was_listed_and_all_that_is_the_users(past, tmp_path):
    folder, traces = shutil.copytree(past[0], tmp_path / "ws", symlinks=True), past[1]
    own = ("outputs/mine.csv", "reports/talk.pdf", "work/notes.txt", "outputs/model/gaze.onnx")
    for name in own:
        (folder / name).write_text(name)
    marks = (b"Withdrawn", *traces.values())
    assert any(name.startswith(".prefect/") for name in holders(folder, NAME.encode()))

    refused = command(folder, "gazeline", "forget", "nobody", check=False)
    assert "nothing of 'nobody'" in refused.stderr
    declined = command(folder, "gazeline", "forget", NAME, check=False, typed="n\n")
    assert "the model versions: gazeline 1, renamed 1" in declined.stdout
    assert (folder / "outputs/model/card.json").exists()

    shown = command(folder, "gazeline", "forget", f"more/{EXTRA}", "--yes").stdout
    assert "the model versions: gazeline 1\n" in shown
    assert holders(folder, EXTRA.encode(), traces[EXTRA], traces["weights"]) == {"forgotten.txt"}
    listed = command(folder, "gazeline", "forget", NAME, typed="y\n").stdout.partition("Out of")[2]
    for place in ("labels in crops", "you added crops to DVC", "forgotten.txt", "mine.csv"):
        assert place in listed
    source = (folder / "crops/samples.csv").read_bytes()
    listing = next(path for path in holders(folder, b'"relpath": "samples.csv"') if ".dir" in path)
    assert holders(folder, *marks) == {
        "forgotten.txt",
        "crops/samples.csv",
        cached(source),
        listing,
    }
    assert not [path for path in (folder / "mlruns/artifacts").rglob("*") if path.is_file()]

    for version in (b"uncommitted notes", b"first notes", b"second notes"):
        assert (folder / cached(version)).read_bytes() == version
    for name in own:
        assert name in {
            path.read_text() for path in (folder / name, folder / "rescued" / name) if path.exists()
        }

    assert load_params(folder / "params.yaml").split.folds == [0, 1, 2]
    done = command(folder, "gazeline", "run")
    assert "pretrain\n  up to date" in done.stderr
    assert "3 people" in done.stdout
    (model,) = list_models(folder)
    assert ("was promoted" in done.stdout) == model["champion"]
    assert f"Version {model['version']} was" in done.stdout


def test_a_dataset_whose_key_was_changed_is_still_found(past, tmp_path):
    folder = shutil.copytree(past[0], tmp_path / "ws", symlinks=True)
    other = {"dataset": "table", "path": str(past[0].parent / "more")}
    set_params(folder / "params.yaml", {"test_on": {"again": other}})
    command(folder, "gazeline", "forget", f"again/{EXTRA}", "--yes")
    assert holders(folder, EXTRA.encode(), past[1][EXTRA]) == {"forgotten.txt"}
