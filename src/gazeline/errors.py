"""Errors as users see them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_USER_ERROR, EXIT_TRANSIENT, EXIT_INTERRUPTED = 2, 75, 130

_LASTING = (
    FileNotFoundError,
    FileExistsError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)


class GazelineError(Exception):
    """A fault that the user can mend. The message names the file, row or key, and the mend."""


class TransientError(GazelineError):
    """A fault that may pass by itself, such as a server that is down, and so is worth a retry."""


class ReportedError(GazelineError):
    """A child process failed, and has said why."""


class UnusableError(Exception):
    """Why one file gives no sample. Readers skip it and go on."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the program with one message, and no traceback, on a fault that the user can mend."""
    try:
        yield
    except ReportedError:
        raise SystemExit(EXIT_USER_ERROR) from None
    except (GazelineError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        passes = isinstance(error, TransientError | OSError) and not isinstance(error, _LASTING)
        raise SystemExit(EXIT_TRANSIENT if passes else EXIT_USER_ERROR) from None
    except KeyboardInterrupt:
        raise SystemExit(EXIT_INTERRUPTED) from None
