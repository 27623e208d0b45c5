"""What a workspace's flows call to run the pipeline. Import this before Prefect itself."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gazeline.errors import TransientError, exit_on_error
from gazeline.files import read_json, write_json
from gazeline.orchestration.prefect_flows import reproduce_all, run_as_flow, show_result
from gazeline.orchestration.webhook import notify, notifying_failure
from gazeline.storage.config import layout
from gazeline.storage.params import load_params
from gazeline.tracking.decision import decision_text, standing_text


def run_flow(steps: Callable[[], None]) -> None:
    """Run a function of tasks as a flow, as the main program of `flows/run.py`."""
    with exit_on_error(), notifying_failure():
        run_as_flow(steps)


def run_stages(retry_delays_s: Sequence[float]) -> None:
    """Within a flow, bring every stage up to date, and announce the result.

    A stage whose fault may pass is tried again after each of `retry_delays_s`.
    """
    before = _last_decision()
    reproduce_all(load_params(), retry_delays_s)
    decision = _last_decision()
    if decision and decision == before:
        decision = _with_present_standing(decision)
    elif decision and decision["is_new"]:
        if decision["promoted"]:
            notify("promoted", decision_text(decision), decision)
        elif decision.get("needs_review"):
            notify("needs_review", decision_text(decision), decision)
    show_result(_result_page(read_json(layout.METRICS), decision))


def _last_decision() -> dict[str, Any] | None:
    return read_json(layout.DECISION) if layout.DECISION.exists() else None


def _with_present_standing(decision: dict[str, Any]) -> dict[str, Any]:
    """Ask the registry again, since a person may have changed it after the run was published."""
    # MLflow takes seconds to import, and is not needed here if a stage has just asked it.
    from gazeline.tracking.history import MlflowStore, reaching_mlflow  # noqa: PLC0415
    from gazeline.tracking.registry import standing  # noqa: PLC0415

    try:
        with reaching_mlflow():
            present = standing(MlflowStore(), decision["version"])
    except TransientError:
        present = {"champion": None, "is_registered": None}
    write_json(layout.DECISION, decision | present)
    return decision | present


def _result_page(metrics: Mapping[str, Any], decision: Mapping[str, Any] | None) -> str:
    """Return a run's errors and its model's standing, in Markdown."""
    dataset = f"{metrics['dataset']} (synthetic)" if metrics["synthetic"] else metrics["dataset"]
    lines = [f"{dataset}: {metrics['people']} people", "", "| Step | Error |", "|---|---|"]
    lines += [f"| {step} | {error:.2f}° |" for step, error in metrics["error_deg"].items()]
    if decision:
        lines += ["", f"{standing_text(decision)} [Its MLflow run]({decision['link']})"]
    return "\n".join(lines)
