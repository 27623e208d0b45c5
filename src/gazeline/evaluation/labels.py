"""The steps at which a run is scored, and the words for them."""

from collections.abc import Mapping
from typing import Any

from gazeline.storage.designs import DESIGNS

# Each step's key in the metrics, and the prefix of its columns in the predictions.
PREFIXES = {
    "predict_mean": "mean_",
    "initial": "",
    "sc": "sc_",
    "sc_vm": "sc_vm_",
    "pt": "pt_",
    "refined": "refined_",
}
INITIAL = {"initial": ""}
LABELS = {
    "predict_mean": "Always the mean",
    "initial": "Initial",
    "sc": "+ SC",
    "sc_vm": "+ SC + VM",
    "pt": "+ SC + VM + PT",
    "refined": "Refined (default method)",
}
# The paper's Table 2, and the default method beside it.
TABLE_2 = {
    "initial": "Initial",
    "sc": "+ SC",
    "sc_vm": "+ SC + VM",
    "pt_online": "+ SC + VM + PT, online",
    "pt": "+ SC + VM + PT, offline",
    "refined_online": "Default method, online",
    "refined": "Default method, offline",
}
ONLINE = {"pt_online": "pt_online_", "refined_online": "refined_online_"}


def model_label(name: str) -> str:
    """Return a built-in model's label. A user's own network goes by its name."""
    return DESIGNS[name].label if name in DESIGNS else name


def dataset_label(metrics: Mapping[str, Any]) -> str:
    return f"{metrics['dataset']}{' (synthetic)' if metrics['synthetic'] else ''}"


def single_label(metrics: Mapping[str, Any]) -> str:
    return "Face" if metrics["model"] == "face_resnet" else "One eye"


def caveat_tags(metrics: Mapping[str, Any]) -> dict[str, str]:
    """Each cross-dataset caveat, named so that it sorts beside the metrics that it is about."""
    return {
        f"cross_dataset.{key}.{kind}": scores[kind]
        for key, scores in metrics["cross_dataset"].items()
        for kind in ("caveat", "refinement_caveat")
        if scores[kind]
    }
