"""The steps at which a run is scored, and the words for them."""

from collections.abc import Mapping
from typing import Any

# Each step's key in the metrics, and the prefix of its columns in the predictions.
PREFIXES = {
    "predict_mean": "mean_",
    "initial": "",
    "sc": "sc_",
    "sc_vm": "sc_vm_",
    "pt": "pt_",
    "refined": "refined_",
}
LABELS = {
    "predict_mean": "Always the mean",
    "initial": "HybridGazeNet",
    "sc": "+ SC",
    "sc_vm": "+ SC + VM",
    "pt": "+ SC + VM + PT",
    "refined": "Refined (default method)",
}


def dataset_label(metrics: Mapping[str, Any]) -> str:
    return f"{metrics['dataset']}{' (synthetic)' if metrics['synthetic'] else ''}"
