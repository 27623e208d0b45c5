"""What this machine has free: its cores and its ports."""

import os
import socket

from gazeline.errors import GazelineError


def core_count() -> int:
    """Return how many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):  # macOS and Windows lack it
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def require_free_port(port: int) -> None:
    """Refuse a port on 127.0.0.1 that is taken, before a server fails on it with a traceback."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise GazelineError(f"Port {port} is taken. Choose another with --port.") from None
