"""Deal people into folds, and give each fold its training, validation and test people."""

from dataclasses import asdict

from gazeline.datasets.folds import require_listed_people, split_fixed, split_people
from gazeline.errors import GazelineError
from gazeline.files import write_json, write_text
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.people import forgotten_people
from gazeline.storage.samples.store import Store


def run(params: Params) -> None:
    store = Store(layout.SAMPLES)
    people = {name: role for name, role in store.roles.items() if role != "leaderboard"}
    if unlabelled := sorted(set(people) - set(store.labelled_people)):
        raise GazelineError(
            f"No sample of {', '.join(unlabelled[:10])} has true_pitch_deg and "
            "true_yaw_deg. Label them, or move them to a folder for `gazeline predict`."
        )
    if not store.source.synthetic:  # someone may be listed, and yet have no readable file
        require_listed_people(store.roles, forgotten_people(), layout.FOLDS)
    if params.split.protocol == "fixed":
        roles = split_fixed(people, params.split, layout.FOLDS)
    else:
        roles = split_people(sorted(people), params.split, layout.FOLDS)
    write_json(layout.SPLIT, {fold: asdict(people) for fold, people in roles.items()})
    write_text(layout.ABLATION_NOTE, "Each model of the ablation keeps its networks here.\n")
