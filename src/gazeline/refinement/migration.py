"""Read the references and saved streams of gazeline 0.1, whose default method had other terms."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gazeline.errors import GazelineError
from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method.history import TERMS
from gazeline.refinement.default_method.reference import Reference
from gazeline.refinement.gaze_log import EYES

type Json = dict[str, Any]

_RENAMED = {
    "scatter": "between_sd",
    "spread": "within_sd",
    "spread_doubt": "log_sd_variation",
    "common_bias": "shared_bias",
    "eye_bias": "shared_eye_bias",
    "doubt": "cohort_mismatch",
}
_UNCHANGED = ("field", "people", "labelled", "centre", "eye_centre", "gain", "gain_slope", "sigma")
_STEPS_ALONG_LINE = np.linspace(-1.5, 1.5, 9)  # in SDs of the predictions


def current_reference(saved: Json) -> Json:
    """Return a saved reference in today's terms."""
    if "scatter" not in saved:
        return saved
    reference = {key: saved[key] for key in _UNCHANGED}
    reference |= {new: saved[old] for old, new in _RENAMED.items()}
    for name in ("person", "eye", "session"):
        variance, real_share = np.array(saved[name]["variance"]), saved[name]["real_share"]
        reference[name] = {
            "bias_variance": variance - variance * real_share,
            "habit_variance": variance * real_share,
            "per_fixation": saved[name]["per_sample"],
        }
    if saved["offset_only"]:  # the whole offset was removed, and `spread` was only the noise
        reference |= {"noise_ratio": [0, 0], "within_sd": saved["width"]}
    return reference


def current_stream(saved: Json) -> Json:
    """Return a saved stream in today's terms. Each of its rows so far counts as a fixation."""
    if saved["format_version"] != 1:
        return saved
    refiner = saved["refiner"]
    reference, old_sums = refiner["reference"], refiner["tally"]["sums"]
    sums: Json = {}
    calibration: dict[int, list[Floats]] = {}
    common_point: dict[int, list[Floats]] = {}
    for label, values in old_sums.items():
        name, key = label.rsplit(" ", 1)
        if name == "calibration session":
            session, eye = divmod(int(key), len(EYES))
            origin = old_sums["calibration origin"]
            for point, target in _visits_on_line(np.array(values)):
                calibration.setdefault(eye, []).append(
                    np.r_[session, target + origin, point + origin]
                )
        elif name == "session" and reference["offset_only"] and values[0] > 0:
            session, eye = divmod(int(key), len(EYES))
            point = np.divide(values[1:3], values[0]) + reference["centre"]
            common_point.setdefault(eye, []).append(
                np.r_[session, reference["field"]["mean"], point]
            )
        elif name in ("person", "eye", "session"):
            count, moves = values[0], values[0] / max(reference["memory"])
            sums[label] = np.r_[values, count, moves, count, np.zeros(TERMS - 8)]
        elif not name.startswith("calibration"):
            sums[label] = values
    refiner = refiner | {
        "reference": current_reference(reference),
        "tally": {"online": True, "sums": sums},
        "calibration": {"ended": calibration},
        "common_point": {"ended": common_point},
    }
    return saved | {"format_version": 2, "refiner": refiner}


def _visits_on_line(sums: Floats) -> list[tuple[Floats, Floats]]:
    """Make up (point, target) pairs on the line that 0.1 fitted to sums of calibration rows."""
    count = sums[0]
    if count == 0:
        return []
    point, error, point_square, product, error_square = sums[2:].reshape(5, 2) / count
    variance, covariance = point_square - point**2, product - point * error
    true_variance = variance + 2 * covariance + error_square - error**2
    has_gain = (count >= 5) & (true_variance > variance / 2) & (variance > 0)
    slope = np.where(has_gain, covariance / np.where(has_gain, variance, 1), 0)
    steps = np.outer(_STEPS_ALONG_LINE if has_gain.any() else [0], np.sqrt(np.abs(variance)))
    return [(point + step, point + error + (1 + slope) * step) for step in steps]


def model_reference(card: Mapping[str, Any], model: Path) -> Reference | None:
    """Return the reference on a model's card. One that was not cross-validated has none."""
    try:
        saved = card["refinement"]
        return None if saved is None else Reference.model_validate(current_reference(saved))
    except KeyError, TypeError, ValueError:
        raise GazelineError(
            f"The card of {model} has no whole reference. Use a published outputs/model."
        ) from None
