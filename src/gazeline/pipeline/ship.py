"""Pack the pretrained network, which has seen no real eye, as the model that gazeline ships."""

from dataclasses import asdict

import numpy as np

from gazeline import __version__
from gazeline.errors import GazelineError
from gazeline.files import atomic_write
from gazeline.inference.tracing import to_onnx
from gazeline.models import compute
from gazeline.models.bundle import load_model, save_model
from gazeline.models.network import ANGLE_UNIT_DEG
from gazeline.models.prediction import calibrate_sigma, estimate
from gazeline.models.start import PEOPLE
from gazeline.storage.card import SHIPPED_MODEL
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.samples.store import Store

# Rendered eyes teach the optical axis. People look about 5° nearer to the nose, by the textbooks.
_KAPPA_DEG = (0.0, 5.0)


def run(params: Params, key: str) -> None:
    """Write the model's folder, with its ONNX file in it. Real eyes only scale its sigma."""
    store, people = Store(layout.SAMPLES), params.ship[key].tuning_people
    if missing := sorted(set(people) - set(store.labelled_people)):
        raise GazelineError(f"ship.{key} names {missing[0]}, whom the dataset has no labels of.")
    rows = store.labelled(store.rows_of(people))
    network, pretrain_card = load_model(layout.network(layout.PRETRAIN))
    network.kappa.data = network.kappa.new_tensor(_KAPPA_DEG) / ANGLE_UNIT_DEG
    network.to(compute.set_up(params.compute))
    calibrate_sigma(network, store, rows)
    sigma_deg = estimate(network, store, rows).sigma_deg

    facts = {
        "gazeline_version": __version__,
        "training_data": asdict(Store(layout.SYNTHETIC).source),
        "more_training_data": [],
        PEOPLE: [],
        "tuning_data": {"name": store.source.name, "credit": store.source.credit, "people": people},
        "usual_sigma_deg": float(np.median(np.linalg.norm(sigma_deg, axis=1))),
        "refinement": None,
        "epochs": pretrain_card["epochs"],
        "precision": pretrain_card["precision"],
    }
    folder = layout.SHIP / key
    # In 16 bits, the weights and the ONNX file together stay under 8 MB.
    save_model(network.half(), folder, facts)
    with atomic_write(folder / SHIPPED_MODEL.name) as path:
        path.write_bytes(to_onnx(folder))
