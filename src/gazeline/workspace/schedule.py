"""Retrain on a schedule: what `gazeline schedule` calls."""

import json
import os
import re
import time
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gazeline.errors import GazelineError, TransientError
from gazeline.orchestration.lock import workspace_lock
from gazeline.orchestration.webhook import WEBHOOK
from gazeline.progress import say
from gazeline.storage.config import layout
from gazeline.storage.config.settings import Params
from gazeline.storage.params import load_params
from gazeline.workspace.run import run_script
from gazeline.workspace.upgrade import upgrade_workspace

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_MAX_WAIT_S = 12 * 3600


def serve_schedule(
    folder: Path | str = ".",
    *,
    cron: str | None = None,
    interval: str | None = None,
    timezone: str = "UTC",
    settle: str = "60s",
    port: int = 4200,
) -> None:
    """Retrain a workspace on a schedule, until this process is stopped.

    Args:
        folder: The workspace.
        cron: A cron line, such as "0 2 * * *". Give either this or `interval`.
        interval: The time between runs, such as 90s, 30m, 12h or 7d.
        timezone: The zone that the cron line is in.
        settle: For how long the data must have been still before a run begins.
        port: Where the Prefect server listens on 127.0.0.1, unless PREFECT_API_URL names another.
    """
    if (cron is None) == (interval is None):
        raise GazelineError('Give either --cron, as in "0 2 * * *", or --interval, as in 12h.')
    try:
        ZoneInfo(timezone)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise GazelineError(f"No time zone {timezone!r}. Give one like Europe/Berlin.") from None
    webhook = os.environ.get(WEBHOOK)
    if webhook and not webhook.startswith(("https://", "http://")):
        raise GazelineError(f"{WEBHOOK} must start with https:// or http://.")
    options = {
        "cron": cron,
        "interval_s": None if interval is None else _seconds(interval),
        "timezone": timezone,
        "settle_s": _seconds(settle),
        "port": port,
    }
    folder = Path(folder)
    upgrade_workspace(folder, wait=True)
    load_params(folder / layout.PARAMS)  # to refuse bad params now, and not in the night
    with workspace_lock(folder, lock=layout.SCHEDULE_LOCK) as lock:
        run_script(folder, lock, ["flows/retrain.py", json.dumps(options)])


def wait_for_quiet(params: Params, settle_s: float) -> None:
    """Wait until no data file has changed for `settle_s`, since one may be half copied."""
    deadline_s = time.monotonic() + _MAX_WAIT_S
    files = _data_files(params)
    last_change_s = max((changed_s for changed_s, _ in files.values()), default=0)
    if time.time() - last_change_s > settle_s:
        return
    # A network share's clock may differ from ours, so from here on two looks are compared.
    while time.monotonic() < deadline_s:
        say("Waiting for the data to stop changing")
        time.sleep(settle_s)
        before, files = files, _data_files(params)
        if files == before:
            return
    raise TransientError("The data has not stopped changing for twelve hours.")


def _data_files(params: Params) -> dict[Path, tuple[float, int]]:
    """Return the time of each data file's last change, and its size."""
    files = {}
    for folder in params.data_paths:
        for path in Path(folder).rglob("*"):
            if "__pycache__" not in path.parts and path.is_file():
                stat = path.stat()
                files[path] = (stat.st_ctime, stat.st_size)
    return files


def _seconds(duration: str) -> float:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)([smhd])", duration.strip())
    if not found:
        raise GazelineError(f"{duration!r} is not a duration, such as 90s, 30m, 12h or 7d.")
    return float(found[1]) * _UNITS_S[found[2]]
