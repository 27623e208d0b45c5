"""What a workspace's flows call to run the pipeline. Import this before Prefect itself."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gazeline.errors import exit_on_error
from gazeline.files import read_json
from gazeline.orchestration.prefect_flows import reproduce_all, run_as_flow, show_result
from gazeline.orchestration.webhook import notify, notifying_failure
from gazeline.storage.config import layout
from gazeline.storage.params import load_params
from gazeline.tracking.decision import decision_text, standing_text
from gazeline.tracking.standing import last_decision, refresh_decision


def run_flow(steps: Callable[[], None]) -> None:
    """Run a function of tasks as a flow, as the main program of `flows/run.py`."""
    with exit_on_error(), notifying_failure():
        run_as_flow(steps)


def run_stages(retry_delays_s: Sequence[float]) -> None:
    """Within a flow, bring every stage up to date, and announce the result.

    A stage whose fault may pass is tried again after each of `retry_delays_s`.
    """
    params, before = load_params(), last_decision(Path())
    reproduce_all(params, retry_delays_s)
    decision = last_decision(Path())
    if decision == before:
        decision = refresh_decision(Path(), params.tracking)
    elif decision and decision["is_new"]:
        if decision["promoted"]:
            notify("promoted", decision_text(decision), decision)
        elif decision.get("needs_review"):
            notify("needs_review", decision_text(decision), decision)
    show_result(_result_page(read_json(layout.METRICS), decision))


def _result_page(metrics: Mapping[str, Any], decision: Mapping[str, Any] | None) -> str:
    """Return a run's errors and its model's standing, in Markdown."""
    dataset = f"{metrics['dataset']} (synthetic)" if metrics["synthetic"] else metrics["dataset"]
    lines = [f"{dataset}: {metrics['people']} people", "", "| Step | Error |", "|---|---|"]
    lines += [f"| {step} | {error:.2f}° |" for step, error in metrics["error_deg"].items()]
    if decision:
        lines += ["", f"{standing_text(decision)} [Its MLflow run]({decision['link']})"]
    return "\n".join(lines)
