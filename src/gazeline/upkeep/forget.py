"""Withdrawn consent: what `gazeline forget` calls."""

import shutil
from collections.abc import Callable
from pathlib import Path

from gazeline.datasets.folds import listed_people, remove_person
from gazeline.datasets.normalise import home_of
from gazeline.errors import GazelineError
from gazeline.storage import layout
from gazeline.storage.files import partial_of
from gazeline.storage.params import load_params
from gazeline.storage.people import add_forgotten, forgotten_people
from gazeline.tracking import registry
from gazeline.tracking.history import History, reaching_mlflow
from gazeline.workspace import stages
from gazeline.workspace.custody import holding
from gazeline.workspace.upgrade import try_upgrade

# These stages never see a real person.
_KEPT_STAGES = ("synthesize", "backbone", "pretrain")


def forget_person(
    person: str, confirm: Callable[[list[str]], bool], workspace: Path | str = "."
) -> list[str]:
    """Delete what was made from `person`, if `confirm` agrees. Return what is out of reach.

    A person of another dataset is named KEY/PERSON.
    """
    workspace = Path(workspace)
    try_upgrade(workspace)
    params = load_params(workspace / layout.PARAMS)
    key, _, name = person.partition("/")
    kinds = [kind for kind in ("train_on", "test_on") if key in getattr(params, kind)]
    shards = [home_of(layout.other_shards(kind, key), name) for kind in kinds] or [
        home_of(layout.OWN_SHARDS, person)
    ]
    with holding(workspace), reaching_mlflow():
        history = History(workspace)
        runs = registry.runs_with(history, person)
        known = listed_people(workspace / layout.FOLDS) | forgotten_people(workspace)
        if not (runs or person in known or any((workspace / shard).exists() for shard in shards)):
            raise GazelineError(
                f"This workspace has nothing of {person!r}. Check the name in {layout.FOLDS}; to "
                f"keep out someone who is yet to be read, add them to {layout.FORGOTTEN}."
            )
        paths = [workspace / path for path in (*shards, *layout.FROM_PEOPLE)]
        paths += [partial_of(path) for path in paths]  # which a killed run leaves
        paths = [path for path in paths if path.exists()]
        numbers = [str(each.version) for each in registry.versions(history) if each.run_id in runs]
        doomed = [
            *map(str, paths),
            "DVC's cache, but for the synthetic eyes and the pretrained network",
            f"the files of {len(runs)} MLflow runs",
            f"the model versions: {', '.join(numbers) or 'none'}",
        ]
        if not confirm(doomed):
            raise GazelineError("Nothing was changed.")

        add_forgotten(workspace, {person})  # first, so that no later run brings them back
        remove_person(workspace / layout.FOLDS, person)
        for path in paths:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        is_own_cache = stages.drop_results(workspace, _KEPT_STAGES)
        for run_id in runs:
            registry.purge(history, run_id)

    data = (
        [params.normalize.path]
        if not kinds
        else [getattr(params, kind)[key].path for kind in kinds]
    )
    return [
        f"their images and labels in {', '.join(data)}, which gazeline never changes",
        *[
            f"the DVC remote {remote}: run `dvc gc --workspace --cloud`"
            for remote in stages.remote_names(workspace)
        ],
        *["DVC's cache, which lies outside this workspace and may be shared"] * (not is_own_cache),
        *[
            f"{path}, which no run made"
            for folder in (layout.MODEL.parent, layout.REPORT.parent)
            for path in sorted((workspace / folder).glob("*"))
        ],
        "their name and mean errors in git's history, and in any DVC experiment",
        "models, profiles, tables, pages and workspaces that were copied or written elsewhere",
    ]
