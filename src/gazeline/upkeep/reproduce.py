"""Rebuild a past run from nothing but its record and the data: what `gazeline reproduce` calls."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from gazeline.datasets.catalogue import find_dataset
from gazeline.datasets.dataset import Request
from gazeline.errors import GazelineError
from gazeline.files import read_json
from gazeline.orchestration.lock import HELD, workspace_lock
from gazeline.progress import say
from gazeline.storage import layout
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.samples.people import add_forgotten
from gazeline.storage.settings import RENDERER_PATH
from gazeline.tracking.history import MlflowStore, downloaded, reaching_mlflow
from gazeline.tracking.registry import PEOPLE, RECORD, find_version
from gazeline.upkeep.record import PACKAGES, WORKSPACE, installed_packages
from gazeline.workspace.run import run_script
from gazeline.workspace.source import TEMPLATE
from gazeline.workspace.upgrade import try_upgrade

_NOT_REBUILT = ("publish", "leaderboard")  # they follow the moment at which the record is made


def reproduce_version(
    version: int, folder: Path | str, workspace: Path | str = "."
) -> dict[str, bool]:
    """Run its own code in the new `folder`. For each output, whether its hash is equal."""
    folder, workspace = Path(folder), Path(workspace)
    check_outside_stage_outputs(folder)
    if folder.exists() and any(folder.iterdir()):
        raise GazelineError(f"{folder} is not empty. Choose a new folder.")
    try_upgrade(workspace)
    with reaching_mlflow():
        history = MlflowStore(workspace)
        run_id = str(find_version(history, version).run_id)
        with downloaded(history.client, run_id, RECORD) as record:
            shutil.unpack_archive(record / f"{WORKSPACE}.zip", folder)
            people = read_json(record / PEOPLE)
            shutil.copyfile(record / PACKAGES, folder / PACKAGES)
    if other := sorted(set((folder / PACKAGES).read_text().split()) - set(installed_packages())):
        say(f"It ran with {', '.join(other[:10])}. To match: pip install -r {folder / PACKAGES}")

    wanted = _hashes(folder)
    (folder / layout.DVC_LOCK).unlink()
    _as_it_was(folder, workspace, set(people))
    (folder / ".dvc").mkdir()
    shutil.copyfile(TEMPLATE / ".dvc/config", folder / ".dvc/config")
    shutil.copyfile(Path(__file__).parents[1] / "workspace/gitignore", folder / ".gitignore")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    with workspace_lock(folder) as lock:
        more = {"PYTHONPATH": str((folder / "src").resolve()), HELD: "1"}
        run_script(folder, lock, ["-m", "dvc", "repro", "--quiet", "evaluate"], more)
    return {path: wanted.get(path) == md5 for path, md5 in _hashes(folder).items()}


def _as_it_was(folder: Path, workspace: Path, people: set[str]) -> None:
    """Find the data, leave out those who came since, and keep off any MLflow server."""
    yaml = YAML()  # and not `load_params`, since these are that version's params
    params = yaml.load(folder / layout.PARAMS)
    params["tracking"]["uri"] = ""
    places = [("", params["normalize"]), ("", params["synthesize"])]
    places += [
        (f"{key}/", place)
        for kind in ("train_on", "test_on")
        for key, place in params[kind].items()
    ]
    for prefix, place in places:
        if place["path"] == RENDERER_PATH:
            continue
        place["path"] = str((workspace / place["path"]).resolve())
        if "dataset" in place:
            request = Request(release=place.get("release", "auto"))
            present = find_dataset(place["dataset"], Path(place["path"]), request).people
            add_forgotten(folder, {prefix + person.name for person in present} - people)
    yaml.dump(params, folder / layout.PARAMS)


def _hashes(folder: Path) -> dict[str, str]:
    stages: dict[str, Any] = YAML(typ="safe").load(folder / layout.DVC_LOCK)["stages"]
    return {
        out["path"]: out["md5"]
        for name, stage in stages.items()
        if not name.startswith(_NOT_REBUILT)
        for out in stage["outs"]
    }
