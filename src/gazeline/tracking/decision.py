"""The gate's decision in words, for the terminal, the report, MLflow and the webhook."""

from collections.abc import Mapping
from typing import Any

type Decision = Mapping[str, Any]  # docs/operation.md lists its keys

CHAMPION = "champion"  # the alias of the version to use

COMPARISON_HEADER = (
    "Against",
    "Shared samples",
    "Step",
    "This model",
    "That model",
    "Difference",
    "Paired 95% interval",
)


def outcome(decision: Decision) -> str:
    """Name the gate's decision in a word or two."""
    if decision.get("promoted"):
        return "promoted"
    if decision.get("experiment"):
        return "experiment"
    if decision.get("needs_review"):
        return "needs review"
    return "not promoted"


def decision_text(decision: Decision) -> str:
    """Say what the gate decided, which a person may since have overruled."""
    version = decision["version"]
    if decision["promoted"]:
        return f"Version {version} was promoted to champion: {decision['reason']}."
    text = f"Version {version} was not promoted to champion: {decision['reason']}."
    if decision.get("needs_review"):
        return f"{text} If that is as it should be, type: gazeline promote {version}"
    return text


def standing_text(decision: Decision) -> str:
    """Say where a model stands now. `decision` has the keys that `registry.standing` adds."""
    version, champion = decision["version"], decision["champion"]
    if decision["is_registered"] is None:
        return (
            f"This model is version {version}. MLflow did not answer, so its standing is unknown."
        )
    if champion is None:
        holder = "There is no champion."
    else:
        holder = f"The champion is version {champion}."

    if not decision["is_registered"]:
        return f"This model was version {version}, which has been deleted. {holder}"
    if champion == version:
        if decision["promoted"]:
            return decision_text(decision)
        return f"This model is version {version}, which was made the champion by hand."
    if decision["promoted"]:
        return f"This model is version {version}, which is no longer the champion. {holder}"
    return f"{decision_text(decision)}\n{holder}"


def comparison_rows(decision: Decision) -> list[tuple[str, ...]]:
    """Return the figures behind a decision, as the cells under `COMPARISON_HEADER`."""
    rows: list[tuple[str, ...]] = []
    for comparison in decision.get("comparisons", []):
        for step, errors in comparison["steps"].items():
            interval = ""
            if errors["interval_95"]:
                low_deg, high_deg = errors["interval_95"]
                interval = f"{low_deg:+.2f}° to {high_deg:+.2f}°"
            rows.append(
                (
                    f"v{comparison['version']}",
                    str(comparison["shared_samples"]),
                    step.capitalize(),
                    f"{errors['error_deg']:.2f}°",
                    f"{errors['champion_error_deg']:.2f}°",
                    f"{errors['difference_deg']:+.2f}°",
                    interval,
                )
            )
    return rows
