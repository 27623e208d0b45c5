"""Prefect's settings and servers. Import this before Prefect itself."""

import atexit
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

import httpx

from gazeline.errors import GazelineError, TransientError
from gazeline.machine import children_ignore_ctrl_c, require_free_port, reserve_port
from gazeline.storage.config import layout

_HOME = layout.PREFECT.resolve()
_UNFINISHED = _HOME / "unfinished"
_START_S = 180
_STOP_S = 30
# A temporary server has no UI in which to offer block types, and saving a block registers its own.
_TEMPORARY_SETTINGS = {
    "PREFECT_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}

# Prefect would put its folder into this URL as it is, where a ? or a %20 would misplace the file.
_DATABASE_URL = f"sqlite+aiosqlite:///{quote(str(_HOME))}/prefect.db"
if not {"PREFECT_HOME", "PREFECT_API_DATABASE_CONNECTION_URL"} & os.environ.keys():
    os.environ.setdefault("PREFECT_SERVER_DATABASE_CONNECTION_URL", _DATABASE_URL)

# Prefect reads its settings on import.
for name, value in {
    "PREFECT_HOME": str(_HOME),
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": str(_START_S),
    "PREFECT_CLIENT_MAX_RETRIES": "2",  # by default, it calls a stopped server for minutes
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # stages explain their own failures
}.items():
    os.environ.setdefault(name, value)
# Prefect would ask a proxy for its own server.
_DIRECT_HOSTS = os.getenv("no_proxy") or os.getenv("NO_PROXY") or "localhost"
os.environ["no_proxy"] = f"{_DIRECT_HOSTS},127.0.0.1"

from prefect import get_client  # noqa: E402
from prefect.settings import PREFECT_API_URL, temporary_settings  # noqa: E402


@contextmanager
def connected() -> Iterator[None]:
    """Connect to the user's server or a temporary one, by an address that workers can use too."""
    address = PREFECT_API_URL.value() or _start_temporary_server()
    with temporary_settings({PREFECT_API_URL: address}):
        with get_client(sync_client=True) as client:
            if client.api_healthcheck() is not None:
                raise TransientError(
                    f"No Prefect server at {client.api_url}. Start it, or unset PREFECT_API_URL."
                )
        yield


def _start_temporary_server() -> str:
    """Start a server that ends with this process, and return its address."""
    port = reserve_port()
    address = f"http://127.0.0.1:{port}/api"
    command = [sys.executable, "-P", "-m", "gazeline.orchestration.temporary_server", str(port)]
    with _first_start():
        with children_ignore_ctrl_c():  # so that it hears how the flow ended
            server = subprocess.Popen(command, env=os.environ | _TEMPORARY_SETTINGS)
            atexit.register(_stop, server)  # by then, Prefect has sent its last logs and events
        _wait_until_up(server, address)
    return address


@contextmanager
def scheduling_server(port: int) -> Iterator[str]:
    """Yield the address of the user's server, or else of a real one on 127.0.0.1.

    A temporary server would not do, since it never schedules.
    """
    if address := PREFECT_API_URL.value():
        with connected():
            yield address
        return
    require_free_port(port)
    address = f"http://127.0.0.1:{port}/api"
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1"]
    options = ["--port", str(port), "--log-level", "ERROR", "--analytics-off"]
    with temporary_settings({PREFECT_API_URL: address}):
        with _first_start():
            # It is out of Ctrl-C's reach, so that it hears how the flows ended.
            server = subprocess.Popen(
                command + options,
                env=os.environ | {"PREFECT_API_URL": address},
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
            _wait_until_up(server, address)
        try:
            yield address
        finally:
            _stop(server)


@contextmanager
def _first_start() -> Iterator[None]:
    """Mark a first start until it ends: a database that was killed in one never opens again."""
    if _UNFINISHED.exists():
        shutil.rmtree(_HOME)
    _HOME.mkdir(exist_ok=True)
    if not (_HOME / "prefect.db").exists():
        _UNFINISHED.touch()
    yield
    _UNFINISHED.unlink(missing_ok=True)


def _wait_until_up(server: subprocess.Popen[bytes], address: str) -> None:
    deadline_s = time.monotonic() + _START_S
    with httpx.Client(trust_env=False) as client:
        while server.poll() is None and time.monotonic() < deadline_s:
            with suppress(httpx.TransportError):
                if client.get(f"{address}/health").is_success:
                    return
            time.sleep(0.1)
    raise GazelineError("Prefect's server did not start. The cause is above.")


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    try:
        server.wait(_STOP_S)
    except subprocess.TimeoutExpired:
        server.kill()
