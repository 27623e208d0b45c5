"""Retrain on a schedule: what `gazeline schedule` calls."""

import json
import os
import re
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gazeline.errors import GazelineError, TransientError
from gazeline.orchestration.lock import workspace_lock
from gazeline.orchestration.webhook import WEBHOOK
from gazeline.progress import say
from gazeline.storage import layout
from gazeline.storage.params import load_params
from gazeline.storage.settings import Params
from gazeline.workspace.run import run_script
from gazeline.workspace.upgrade import upgrade_workspace

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_MAX_WAIT_S = 12 * 3600


@dataclass(frozen=True)
class Plan:
    cron: str | None
    interval_s: float | None
    timezone: str
    settle_s: float
    port: int


def serve_schedule(
    folder: Path | str = ".",
    *,
    cron: str | None = None,
    interval: str | None = None,
    timezone: str = "UTC",
    settle: str = "60s",
    port: int = 4200,
) -> None:
    """Until it is stopped. Durations are texts such as 90s, 30m, 12h or 7d."""
    if (cron is None) == (interval is None):
        raise GazelineError('Give either --cron, as in "0 2 * * *", or --interval, as in 12h.')
    try:
        ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise GazelineError(f"No time zone {timezone!r}. Give one like Europe/Berlin.") from None
    if not re.match("https?://|$", os.environ.get(WEBHOOK, "")):
        raise GazelineError(f"{WEBHOOK} must start with https:// or http://.")
    plan = Plan(
        cron, None if interval is None else _seconds(interval), timezone, _seconds(settle), port
    )
    upgrade_workspace(folder, wait=True)
    load_params(Path(folder) / layout.PARAMS)
    with workspace_lock(Path(folder), lock=layout.SCHEDULE_LOCK) as lock:
        run_script(Path(folder), lock, ["flows/retrain.py", json.dumps(asdict(plan))])


def wait_for_quiet(params: Params, settle_s: float) -> None:
    """Until no data file has changed for `settle_s`: one that is being copied is half a file."""
    folders = params.data_paths
    deadline_s, before = time.monotonic() + _MAX_WAIT_S, None
    while time.monotonic() < deadline_s:
        now = {}
        for path in (path for folder in folders for path in Path(folder).rglob("*")):
            if "__pycache__" not in path.parts and path.is_file():
                now[path] = (path.stat().st_ctime, path.stat().st_size)
        # A share's clock may differ from ours, so two equal looks count too.
        is_old = time.time() - max(now.values(), default=(0,))[0] > settle_s
        if now == before or (is_old and before is None):
            return
        say("Waiting for the data to stop changing")
        before = now
        time.sleep(settle_s)
    raise TransientError("The data has not stopped changing for twelve hours.")


def _seconds(text: str) -> float:
    if not (found := re.fullmatch(r"(\d{1,6}(?:\.\d+)?)([smhd])", text.strip())):
        raise GazelineError(f"{text!r} is not a duration, such as 90s, 30m, 12h or 7d.")
    return float(found[1]) * _UNITS_S[found[2]]
