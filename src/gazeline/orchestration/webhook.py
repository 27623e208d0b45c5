"""Tell the user's webhook how a run ended."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from gazeline.progress import say

WEBHOOK = "GAZELINE_WEBHOOK"  # it is not a param, since it is a secret and params go to git


def notify(event: str, text: str, facts: Mapping[str, Any]) -> None:
    """POST an event to the webhook, if there is one. If that fails, the run still succeeds."""
    address = os.environ.get(WEBHOOK)
    if not address:
        return
    workspace = Path.cwd().name
    message = {**facts, "event": event, "workspace": workspace, "text": f"{workspace}: {text}"}
    try:
        httpx.post(address, json=message, timeout=20).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # The error's own text would show the secret address.
        say(f"The webhook in {WEBHOOK} failed: {type(error).__name__}")


@contextmanager
def notifying_failure() -> Iterator[None]:
    """Send any error of the block to the webhook, and raise it again."""
    try:
        yield
    except Exception as error:
        notify("failed", " ".join([str(error), *getattr(error, "__notes__", [])]).strip(), {})
        raise
