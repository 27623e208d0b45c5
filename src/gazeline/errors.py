"""Errors as users see them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_USER_ERROR = 2


class GazelineError(Exception):
    """A fault that the user can mend. The message names the file, row or key, and the mend."""


class ReportedError(GazelineError):
    """A child process failed, and has said why."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the program with one message, and no traceback, on a fault that the user can mend."""
    try:
        yield
    except ReportedError:
        raise SystemExit(EXIT_USER_ERROR) from None
    except (GazelineError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(EXIT_USER_ERROR) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
