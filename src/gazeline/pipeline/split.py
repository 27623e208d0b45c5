"""People to folds, and each fold's people to roles."""

from dataclasses import asdict

import numpy as np

from gazeline.datasets.folds import split_people
from gazeline.errors import GazelineError
from gazeline.storage import layout
from gazeline.storage.files import write_json
from gazeline.storage.settings import Params
from gazeline.storage.store import Store


def run(params: Params) -> None:
    store = Store(layout.SAMPLES)
    person = store.column("person")
    if unlabelled := set(person) - set(person[store.labelled(np.arange(len(store)))]):
        raise GazelineError(
            f"No sample of {', '.join(sorted(unlabelled)[:10])} has true_pitch_deg and "
            "true_yaw_deg. Label them, or move them to a folder for `gazeline predict`."
        )
    roles = split_people(sorted(set(person)), params.split, layout.FOLDS)
    write_json(layout.SPLIT, {fold: asdict(people) for fold, people in roles.items()})
