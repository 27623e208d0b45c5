"""Withdrawn consent: what `gazeline forget` calls."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from gazeline.datasets.build import person_cache
from gazeline.datasets.folds import listed_folds, listed_people, remove_person
from gazeline.errors import GazelineError
from gazeline.files import partial_of
from gazeline.inference.conversions import conversions_folder, discard_conversions
from gazeline.orchestration.dvc_cache import CacheRemains, drop_results
from gazeline.orchestration.lock import workspace_lock
from gazeline.orchestration.prefect_history import erase_name
from gazeline.storage.config import layout
from gazeline.storage.config.settings import RENDERER_PATH, Params
from gazeline.storage.outputs import rescue_user_files
from gazeline.storage.params import load_params, set_params
from gazeline.storage.samples.people import add_forgotten, forgotten_people
from gazeline.tracking.history import reaching_mlflow
from gazeline.tracking.model_uri import SHIPPED_NAME
from gazeline.tracking.purge import RecordedRun, recorded_runs
from gazeline.workspace.upgrade import try_upgrade

_EXPERIMENTS = Path(".dvc/tmp/exps")  # DVC's copies for --temp and --queue, and the queue's logs


@dataclass(frozen=True)
class _Person:
    """Someone to forget. Keys come and go in the params, so their dataset's folders count too."""

    key: str  # of a train_on or test_on dataset; empty for the main one
    name: str
    folders: frozenset[str]  # each that the key has stood for

    def is_in(self, run: RecordedRun) -> bool:
        for listed in run.people:
            key = listed.removesuffix(self.name).removesuffix("/")
            if listed not in (self.name, f"{key}/{self.name}"):
                continue
            if key == self.key or run.dataset_path(key) in self.folders:
                return True
        return False


def forget_person(
    person: str, confirm: Callable[[list[str]], bool], workspace: Path | str = "."
) -> list[str]:
    """Keep `person` out of every later run, and delete what was made from them.

    A person of a `train_on` or `test_on` dataset is named KEY/PERSON. `confirm` is given a list of
    what will be deleted, and nothing changes unless it returns True. The result lists what is out
    of gazeline's reach.
    """
    workspace = Path(workspace)
    try_upgrade(workspace)
    params = load_params(workspace / layout.PARAMS)
    with workspace_lock(workspace), ExitStack() as locks, reaching_mlflow():
        experiments = _experiment_copies(workspace)
        for copy in experiments:
            locks.enter_context(workspace_lock(copy))  # a running one would go on to publish them
        silent_servers: list[str] = []
        every_run = recorded_runs(workspace, params.tracking, silent_servers.append)
        found = _identify(person, params, every_run, workspace)
        runs = [run for run in every_run if found.is_in(run)]
        known = listed_people(workspace / layout.FOLDS) | forgotten_people(workspace)
        if not (runs or person in known or _has_shard(found, workspace)):
            raise GazelineError(
                f"This workspace has nothing of {person!r}. Check the name in {layout.FOLDS}; to "
                f"keep out someone who is yet to be read, add them to {layout.FORGOTTEN}."
            )

        paths = [*_made_from(found, workspace), *experiments]
        versions = [f"{each.name} {each.version}" for run in runs for each in run.versions()]
        doomed = [
            *map(str, paths),
            "the networks, predictions and reports in DVC's cache",
            f"the copies of models that `predict` keeps in {conversions_folder()}",
            "the messages that name them in Prefect's history",
            f"the files of {len(runs)} MLflow runs",
            f"the model versions: {', '.join(sorted(versions)) or 'none'}",
        ]
        if not confirm(doomed):
            raise GazelineError("Nothing was changed.")

        add_forgotten(workspace, {person})  # first, so that no later run brings them back
        _leave_folds(person, params, workspace)
        rescue_user_files(workspace)
        for path in paths:
            if path.is_dir():
                shutil.rmtree(path.resolve())  # it may be a link to another disk
            path.unlink(missing_ok=True)
        discard_conversions()
        cache = drop_results(workspace)
        erase_name(workspace, found.name)
        for run in runs:
            run.purge()
    return list(_out_of_reach(found, params, workspace, cache, silent_servers))


def _identify(person: str, params: Params, runs: list[RecordedRun], workspace: Path) -> _Person:
    """Read `person` as KEY/PERSON if the workspace has ever had that key, and else as a name."""
    key, slash, name = person.partition("/")
    if slash:
        folders = {run.dataset_path(key) for run in runs}
        for others in (params.train_on, params.test_on):
            if key in others:
                folders.add(others[key].path)
        as_other = _Person(key, name, frozenset(folder for folder in folders if folder))
        if as_other.folders or _has_shard(as_other, workspace):
            return as_other
    return _Person("", person, frozenset([params.normalize.path]))


def _has_shard(person: _Person, workspace: Path) -> bool:
    caches = [layout.OWN_SHARDS]
    if person.key:
        caches = [layout.other_shards(kind, person.key) for kind in ("train_on", "test_on")]
    return any(person_cache(workspace / cache, person.name).exists() for cache in caches)


def _made_from(person: _Person, workspace: Path) -> list[Path]:
    """Return the files and folders of the workspace that may hold something of this person."""
    paths = [workspace / path for path in layout.FROM_PEOPLE]
    paths += [partial_of(path) for path in paths]  # which a killed run leaves
    # Their dataset may once have had another key. A namesake's shard is only cut again.
    shard = person_cache(Path(), person.name).name
    paths += sorted((workspace / layout.SHARDS).rglob(shard))
    paths += sorted((workspace / layout.SHARDS).glob("gazeline-eyes-*"))  # of a killed `inspect`
    paths += sorted((workspace / _EXPERIMENTS).glob("run/*/*.out"))
    return [path for path in paths if path.exists()]


def _experiment_copies(workspace: Path) -> list[Path]:
    """Return the copies in which DVC runs experiments. A killed experiment leaves its copy."""
    patterns = (f"tmp*/{layout.PARAMS}", f"standalone/tmp*/{layout.PARAMS}")
    folder = workspace / _EXPERIMENTS
    return sorted(path.parent for pattern in patterns for path in folder.glob(pattern))


def _leave_folds(person: str, params: Params, workspace: Path) -> None:
    """Take them out of `folds.csv`. A fold that they had alone goes too, as in leave-one-out."""
    remove_person(workspace / layout.FOLDS, person)
    remaining = len(listed_folds(workspace / layout.FOLDS))
    if 2 <= remaining < len(params.split.folds):
        set_params(workspace / layout.PARAMS, {"split.folds": remaining})


def _out_of_reach(
    person: _Person, params: Params, workspace: Path, cache: CacheRemains, silent_servers: list[str]
) -> Iterator[str]:
    folders = sorted(person.folders - {RENDERER_PATH})
    if folders:
        yield f"their images and labels in {', '.join(folders)}, which gazeline never changes"
    yield from _left_with_dvc(cache, folders, workspace)
    start = params.model.initial_weights
    if params.model.starts_from_model and start != SHIPPED_NAME:
        yield (
            f"the start {start}, its copies and the models trained from it: if it has seen them, "
            "set model.initial_weights to another"
        )
    for server in silent_servers:
        yield f"the runs on {server}, which did not answer: forget them again when it does"
    for variable in ("PREFECT_API_URL", "PREFECT_HOME"):
        if os.environ.get(variable):
            yield f"the tasks' logs in the Prefect history that {variable} names"
    for folder in (layout.MODEL.parent, layout.REPORT.parent, layout.RESCUED):
        for path in sorted((workspace / folder).rglob("*")):
            if path.is_file():
                yield f"{path}, which no run made"
    yield f"their name in {layout.FORGOTTEN}, which keeps them out, and in later runs' copies of it"
    yield "their name and mean errors in git's history, and in any DVC experiment"
    yield "models, profiles, tables, pages and workspaces that were copied or written elsewhere"


def _left_with_dvc(cache: CacheRemains, folders: list[str], workspace: Path) -> Iterator[str]:
    data = [(workspace / folder).resolve() for folder in folders]
    for path in sorted(cache.own_paths):
        added = (workspace / path).resolve()
        if any(added.is_relative_to(each) or each.is_relative_to(added) for each in data):
            yield (
                f"their files in DVC's cache, since you added {path} to DVC: delete them there, "
                f"then run `dvc add {path}` and `dvc gc --workspace`, which drops the old versions "
                "of all your files"
            )
        elif path in cache.copies:
            yield f"a copy of a result in DVC's cache, since you added {path} to DVC"
    if cache.has_unclaimed:
        yield "files in DVC's cache that no commit names, such as an earlier `dvc add` leaves"
    if cache.is_shared:
        yield "DVC's cache, which lies outside this workspace and may be shared"
    for remote in cache.remotes:
        yield f"whatever you pushed to the DVC remote {remote}: see `dvc gc --cloud`"
