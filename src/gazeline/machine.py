"""This machine's cores, memory and ports, and starting a process on it."""

import gc
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gazeline.errors import EXIT_INTERRUPTED, GazelineError

_SHARE_VARIABLE = "GAZELINE_WORKER_CORES"


def core_count() -> int:
    """Return how many cores this process may use."""
    if _SHARE_VARIABLE in os.environ:
        return int(os.environ[_SHARE_VARIABLE])
    if hasattr(os, "sched_getaffinity"):  # macOS and Windows lack it
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def limit_cores(count: int) -> None:
    """Give this process, as one of several workers, only its share of the cores."""
    os.environ[_SHARE_VARIABLE] = str(count)


def memory_bytes() -> int:
    """Return the size of this Unix machine's memory, or its container's limit if that is lower."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # without a limit, the file is missing or says "max"
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_bytes()))
    return total


def require_free_port(port: int) -> None:
    """Refuse a port on 127.0.0.1 that is taken, before a server fails on it with a traceback."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise GazelineError(f"Port {port} is taken. Choose another with --port.") from None


def reserve_port() -> int:
    """Return a free port on 127.0.0.1, which the system then offers to nobody else for a minute.

    A connection is made and closed, which leaves the port in TIME_WAIT. A server that asks for it
    by number still gets it, since servers set SO_REUSEADDR.
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        host, port = server.getsockname()
        with socket.create_connection((host, port)):
            server.accept()[0].close()
    return int(port)


@contextmanager
def children_ignore_ctrl_c() -> Iterator[None]:
    """Keep SIGINT from the processes that start in this block, so that their parent stops them.

    They inherit a signal mask. Unlike an ignored signal, it holds when a server sets its handlers.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


@contextmanager
def abrupt_ctrl_c() -> Iterator[None]:
    """Let Ctrl-C end the process on the spot. Inside an import, it could raise any error."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is not signal.SIG_IGN:  # as it is for a command in the background
        signal.signal(signal.SIGINT, lambda *_: os._exit(EXIT_INTERRUPTED))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Keep the garbage collector from the objects that the block makes, both now and at exit.

    Imports make many objects and no garbage, and walking them is a third of a short stage's time.
    Garbage from before the block is kept for good too, so this is only for gazeline's own programs.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
