"""The check that both of gazeline's servers make before they start."""

import socket

from gazeline.errors import GazelineError


def require_free_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise GazelineError(f"Port {port} is taken. Choose another with --port.") from None
