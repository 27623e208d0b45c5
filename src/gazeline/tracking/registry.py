"""The registered model versions, and which of them is the champion."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from gazeline.errors import GazelineError
from gazeline.storage.card import CARD
from gazeline.tracking.decision import CHAMPION, Decision, decision_text, outcome
from gazeline.tracking.history import MlflowStore, reaching_mlflow

DECISION, OUTCOME = "gazeline.decision", "gate"  # tags: the decision as JSON, and in a word

# The artifacts of a run by which it is compared with, rebuilt or found by person.
RECORD, PEOPLE, PREDICTIONS = "record", "people.json", "predictions.parquet"

_MODEL_URI = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[\w-]+)|/(?P<version>\d+|latest))/?")


def list_models(workspace: Path | str = ".") -> list[dict[str, Any]]:
    """Return each version's number, run and recorded decision, and whether it is the champion."""
    with reaching_mlflow():
        history = MlflowStore(Path(workspace))
        champion = champion_number(history)
        return [
            decision_of(version)
            | {"version": number, "run_id": version.run_id, "champion": number == champion}
            for number, version in versions(history).items()
        ]


def promote(version: int, workspace: Path | str = ".") -> None:
    """Make `version` the champion, whatever the gate said of it.

    From then on the gate measures new models against it, and not against former champions.
    """
    with reaching_mlflow():
        history = MlflowStore(Path(workspace))
        find_version(history, version)
        set_champion(history, version)


@contextmanager
def fetched_model(uri: str, workspace: Path | str = ".") -> Iterator[Path]:
    """Yield a temporary folder with a registered model, such as models:/gazeline@champion."""
    with reaching_mlflow():
        history = MlflowStore(Path(workspace))
    with downloaded_model(history, uri) as folder:
        yield folder


@contextmanager
def downloaded_model(history: MlflowStore, uri: str) -> Iterator[Path]:
    """Do as `fetched_model` does, in a history that is open already."""
    client, parts = history.client, _MODEL_URI.fullmatch(uri)
    if parts is None:
        raise GazelineError(f"{uri} is not like models:/gazeline@champion or models:/gazeline/3.")
    with tempfile.TemporaryDirectory() as scratch:
        # MLflow would resolve the URI in its global registry, which belongs to the caller.
        try:
            number = parts["version"]
            if parts["alias"]:
                number = client.get_model_version_by_alias(parts["name"], parts["alias"]).version
            elif number == "latest":
                latest = client.get_registered_model(parts["name"]).latest_versions
                number = str(max((int(each.version) for each in latest), default=1))
            place = client.get_model_version_download_uri(parts["name"], number)
            repository = get_artifact_repository(place, tracking_uri=client.tracking_uri)
            root = repository.download_artifacts("", scratch)
        except MlflowException as error:
            raise GazelineError(f"{uri}: {error.message} See `gazeline promote`.") from None
        cards = list(Path(root).glob(f"data/*/{CARD}"))
        if not cards:
            raise GazelineError(f"{uri} is not a gazeline model.")
        yield cards[0].parent


def versions(history: MlflowStore) -> dict[int, ModelVersion]:
    """Return the workspace's model versions by number, oldest first."""
    found = history.client.search_model_versions(f"name = '{history.name}'")
    return dict(sorted((int(version.version), version) for version in found))


def find_version(history: MlflowStore, number: int) -> ModelVersion:
    known = versions(history)
    if number not in known:
        listed = ", ".join(map(str, known)) or "none"
        raise GazelineError(f"No version {number}. There are: {listed}.")
    return known[number]


def champion_number(history: MlflowStore) -> int | None:
    """Return the number of the version that has the champion's alias, if one has."""
    if not versions(history):
        return None
    number = history.client.get_registered_model(history.name).aliases.get(CHAMPION)
    return None if number is None else int(number)


def set_champion(history: MlflowStore, number: int) -> None:
    history.client.set_registered_model_alias(history.name, CHAMPION, str(number))


def decision_of(version: ModelVersion) -> dict[str, Any]:
    """Return the gate's last decision on a version. It is empty if there has been none."""
    decision: dict[str, Any] = json.loads(version.tags.get(DECISION, "{}"))
    return decision


def record_decision(history: MlflowStore, decision: Decision) -> None:
    """Keep a decision on its version, as JSON for programs and in words for people."""
    name, number = history.name, str(decision["version"])
    history.client.update_model_version(name, number, decision_text(decision))
    for tag, value in decision_tags(decision).items():
        history.client.set_model_version_tag(name, number, tag, value)


def decision_tags(decision: Decision) -> dict[str, str]:
    return {OUTCOME: outcome(decision), DECISION: json.dumps(decision, ensure_ascii=False)}


def standing(history: MlflowStore, number: int) -> dict[str, Any]:
    """Return what the registry holds now: which version is champion, and whether this is there."""
    return {"champion": champion_number(history), "is_registered": number in versions(history)}
