"""Put a model version before the gate, and move the champion's alias if it passes."""

from typing import Any

import polars as pl

from gazeline.evaluation.gate import Champion, judge
from gazeline.storage.config import layout
from gazeline.tracking import registry
from gazeline.tracking.history import MlflowStore, downloaded
from gazeline.tracking.publish import step_errors_deg

# A tag of the registered model. A champion that differs from it was chosen by a person.
_GATE_CHOICE = "gazeline.last_promoted_by_gate"


def decide(
    history: MlflowStore,
    number: int,
    predictions: pl.DataFrame,
    tolerance_deg: float,
    *,
    is_new: bool,
) -> tuple[dict[str, Any], bool]:
    """Return the decision on version `number`, and whether it was made just now.

    A version that is not `is_new` is one that the workspace has returned to. It is judged again,
    against today's champion, unless a person chose that champion.
    """
    recorded = registry.decision_of(registry.find_version(history, number))
    champion = registry.champion_number(history)
    chosen_by_hand = champion is not None and champion != _gate_choice(history)
    if recorded and champion == number:
        if is_new and recorded["promoted"]:  # a crash came between the alias and the tag
            _crown(history, number)
        return recorded, is_new
    if recorded and (recorded.get("experiment") or layout.experiment_name()):
        return recorded, False
    if recorded and chosen_by_hand and not is_new:
        return recorded, False

    rivals = [] if champion is None else [champion]
    if champion is not None and not chosen_by_hand:
        rivals += _former_champions(history, champion)
    champions = [_load_champion(history, rival) for rival in rivals if rival != number]
    decision: dict[str, Any] = {"version": number, "against": champion}
    decision |= judge(predictions, champions, tolerance_deg)
    if experiment := layout.experiment_name():
        reason = f"it comes from a DVC experiment; {decision['reason']}"
        decision |= {"promoted": False, "experiment": experiment, "reason": reason}

    registry.record_decision(history, decision)
    if decision["promoted"]:
        _crown(history, number)
    return decision, True


def _crown(history: MlflowStore, number: int) -> None:
    registry.set_champion(history, number)
    history.client.set_registered_model_tag(history.name, _GATE_CHOICE, str(number))


def _gate_choice(history: MlflowStore) -> int | None:
    tags = history.client.get_registered_model(history.name).tags
    if _GATE_CHOICE in tags:
        return int(tags[_GATE_CHOICE])
    return max(_promoted_versions(history), default=None)  # a history of format 1 has no such tag


def _former_champions(history: MlflowStore, champion: int) -> list[int]:
    """Return the former champions that were better than this one, before or after refinement."""
    known = registry.versions(history)
    better = registry.decision_of(known[champion]).get("better_champions")
    if better is None:  # a decision of format 1 does not say
        better = [number for number in _promoted_versions(history) if number < champion]
    return [number for number in better if number in known]


def _promoted_versions(history: MlflowStore) -> list[int]:
    known = registry.versions(history)
    return [number for number in known if registry.decision_of(known[number]).get("promoted")]


def _load_champion(history: MlflowStore, number: int) -> Champion:
    run = history.client.get_run(str(registry.find_version(history, number).run_id))
    name = f"{registry.RECORD}/{registry.PREDICTIONS}"
    with downloaded(history.client, run.info.run_id, name) as path:
        return Champion(number, pl.read_parquet(path.read_bytes()), step_errors_deg(run))
