"""Rebuild a past run from nothing but its record and the data: what `gazeline reproduce` calls."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from gazeline.datasets.catalogue import find_dataset
from gazeline.datasets.dataset import Request
from gazeline.errors import GazelineError
from gazeline.files import write_text
from gazeline.orchestration.lock import LOCK_IS_HELD, workspace_lock
from gazeline.progress import say
from gazeline.storage.config import layout
from gazeline.storage.config.settings import RENDERER_PATH
from gazeline.storage.outputs import check_outside_stage_outputs
from gazeline.storage.samples.people import add_forgotten
from gazeline.tracking.history import MlflowStore, downloaded, reaching_mlflow
from gazeline.tracking.registry import RECORD, find_version
from gazeline.upkeep.record import PACKAGES, START, WORKSPACE, installed_packages, recorded_names
from gazeline.workspace.run import run_script
from gazeline.workspace.template import TEMPLATE, template_files
from gazeline.workspace.upgrade import try_upgrade

_NOT_REBUILT = ("publish", "leaderboard")  # these may run after the record is made


def reproduce_version(
    version: int, folder: Path | str, workspace: Path | str = "."
) -> dict[str, bool]:
    """Run a version's recorded code again in the new `folder`, with an empty cache.

    The result says, for the path of each output, whether its hash equals the recorded one.
    """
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
            names = recorded_names(record)
            shutil.copyfile(record / PACKAGES, folder / PACKAGES)
    recorded_packages = set((folder / PACKAGES).read_text().split())
    missing = sorted(recorded_packages - set(installed_packages()))
    if missing:
        say(f"It ran with {', '.join(missing[:10])}. To match: pip install -r {folder / PACKAGES}")

    recorded_hashes = _output_hashes(folder)
    (folder / layout.DVC_LOCK).unlink()
    _restore_conditions(folder, workspace, names)
    write_text(folder / ".dvc/config", (TEMPLATE / ".dvc/config").read_text())
    write_text(folder / ".gitignore", template_files()[".gitignore"])
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    with workspace_lock(folder) as lock:
        variables = {"PYTHONPATH": str((folder / "src").resolve()), LOCK_IS_HELD: "1"}
        run_script(folder, lock, ["-m", "dvc", "repro", "--quiet", "evaluate"], variables)
    return {path: recorded_hashes.get(path) == md5 for path, md5 in _output_hashes(folder).items()}


def _restore_conditions(folder: Path, workspace: Path, recorded: set[str]) -> None:
    """Find the data, leave out the people and parts that came since, and keep off any server."""
    yaml = YAML()  # `load_params` would not do, since these are that version's params
    params = yaml.load(folder / layout.PARAMS)
    params["tracking"]["uri"] = ""
    sections = [("", params["normalize"]), ("", params["synthesize"])]
    for kind in ("train_on", "test_on"):
        sections += [(f"{key}/", section) for key, section in params[kind].items()]
    for prefix, section in sections:
        if section["path"] == RENDERER_PATH:
            continue
        section["path"] = str((workspace / section["path"]).resolve())
        if "dataset" in section:
            request = Request(release=section.get("release", "auto"))
            present = find_dataset(section["dataset"], Path(section["path"]), request).people
            names = {prefix + person.name for person in present}
            names |= {prefix + person.part for person in present if person.part}
            add_forgotten(folder, names - recorded)
    yaml.dump(params, folder / layout.PARAMS)
    if (folder / START).exists():
        _use_recorded_start(folder)


def _use_recorded_start(folder: Path) -> None:
    """Have the stage `backbone` copy the record's start, since it could not find that model."""
    yaml = YAML()
    pipeline = yaml.load(folder / "dvc.yaml")
    stage = pipeline["stages"]["backbone"]
    stage["cmd"] = f"cp {START} {layout.BACKBONE}"
    stage["deps"] = [START, str(layout.LINKED)]
    yaml.dump(pipeline, folder / "dvc.yaml")


def _output_hashes(folder: Path) -> dict[str, str]:
    stages: dict[str, Any] = YAML(typ="safe").load(folder / layout.DVC_LOCK)["stages"]
    hashes: dict[str, str] = {}
    for name, stage in stages.items():
        if name.partition("@")[0] not in _NOT_REBUILT:
            hashes |= {out["path"]: out["md5"] for out in stage.get("outs", [])}
    return hashes
