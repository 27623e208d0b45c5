"""Tell people how a run ended."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx

from gazeline.progress import say
from gazeline.tracking.decision import standing_text

WEBHOOK = "GAZELINE_WEBHOOK"  # not a param: it is a secret, and params go to git and MLflow


def notify(event: str, text: str, facts: Mapping[str, Any]) -> None:
    """POST to the user's webhook, if they set one. Its failure is not the run's."""
    if not (address := os.environ.get(WEBHOOK)):
        return
    workspace = Path.cwd().name
    message = {**facts, "event": event, "workspace": workspace, "text": f"{workspace}: {text}"}
    try:
        httpx.post(address, json=message, timeout=20).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        say(f"The webhook in {WEBHOOK} failed: {type(error).__name__}")  # whose text has the secret


def result_page(metrics: Mapping[str, Any], decision: Mapping[str, Any] | None) -> str:
    """In Markdown."""
    lines = [
        f"{metrics['dataset']}{' (synthetic)' * metrics['synthetic']}: {metrics['people']} people",
        "\n| Step | Error |\n|---|---|",
        *(f"| {step} | {error:.2f}° |" for step, error in metrics["error_deg"].items()),
    ]
    if decision:
        lines.append(f"\n{standing_text(decision)} [Its MLflow run]({decision['link']})")
    return "\n".join(lines)
