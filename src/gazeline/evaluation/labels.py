"""Name the steps at which a run is scored, for columns, metrics and people."""

from collections.abc import Mapping, Sequence
from typing import Any

from gazeline.storage.config.designs import DESIGNS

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
BEFORE_AND_AFTER = {"initial": "", "refined": "refined_"}
ONLINE = {"pt_online": "pt_online_", "refined_online": "refined_online_"}

# What people read for each step.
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


def model_label(name: str) -> str:
    """Return a built-in model's label. A user's own network goes by its name."""
    return DESIGNS[name].label if name in DESIGNS else name


def dataset_label(metrics: Mapping[str, Any]) -> str:
    """Return the name of a run's dataset, marked if it is synthetic."""
    name: str = metrics["dataset"]
    return f"{name} (synthetic)" if metrics["synthetic"] else name


def single_label(metrics: Mapping[str, Any]) -> str:
    """Return the heading for the error of one sample, which is a face or an eye."""
    return "Face" if metrics["model"] == "face_resnet" else "One eye"


def ablation_comparisons(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Return each comparison of a run's models by its dataset's label, the run's own first."""
    ablation = metrics["ablation"]
    if ablation is None:
        return {}
    comparisons = {f"{dataset_label(metrics)}, {metrics['protocol']}": ablation}
    for key, comparison in ablation["cross_dataset"].items():
        comparisons[dataset_label({"dataset": key, **comparison})] = comparison
    return comparisons


def ablation_titles(comparison: Mapping[str, Any]) -> list[str]:
    """Return the headings of `ablation_cells`."""
    against = comparison["models"][comparison["against"]]["label"]
    return ["Model", "Seeds", "Error ± SD", f"Against {against}", "95% interval"]


def ablation_cells(comparison: Mapping[str, Any]) -> list[list[str]]:
    """Return a row of text for each model, which the terminal, the report and LaTeX all show."""
    rows = []
    for name, scores in comparison["models"].items():
        error = f"{scores['error_deg']:.2f}°"
        if scores["sd_deg"] is not None:
            error += f" ± {scores['sd_deg']:.2f}°"
        difference = interval = ""
        if name != comparison["against"]:
            difference = f"{scores['difference_deg']:+.2f}°"
            interval = interval_text(scores["difference_interval_95"], "{:+.2f}°")
        rows.append([scores["label"], str(len(scores["seeds"])), error, difference, interval])
    return rows


def interval_text(interval: Sequence[float] | None, form: str) -> str:
    """Write an interval's two ends by a format, or say why there is none."""
    if interval is None:
        return "one person"
    return " to ".join(form.format(end) for end in interval)


def caveat_tags(metrics: Mapping[str, Any]) -> dict[str, str]:
    """Return each cross-dataset caveat, named so that it sorts beside the metrics it is about."""
    tags = {}
    for key, scores in metrics["cross_dataset"].items():
        for kind in ("caveat", "refinement_caveat"):
            if scores[kind]:
                tags[f"cross_dataset.{key}.{kind}"] = scores[kind]
    return tags


def quality_columns(quality: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    """Return the title and the format of each figure of data quality that anyone has, by key."""
    unit = quality["unit"]
    distance = "{:.2f}°" if unit == "deg" else "{:.1f} px"
    columns = {
        f"initial_accuracy_{unit}": ("Initial accuracy", distance),
        f"accuracy_{unit}": ("Accuracy", distance),
        f"rms_s2s_{unit}": ("RMS-S2S", distance),
        f"sd_{unit}": ("SD", distance),
        "data_loss_percent": ("Data loss", "{:.1f}%"),
        "effective_rate_hz": ("Rate", "{:.1f} Hz"),
    }
    return {key: column for key, column in columns.items() if quality["median"][key] is not None}
