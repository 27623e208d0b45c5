"""The errors that users see, and the exit status of each."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_USER_ERROR = 2
EXIT_TRANSIENT = 75  # EX_TEMPFAIL in sysexits.h
EXIT_INTERRUPTED = 130  # as a shell reports Ctrl-C

# A retry cannot mend these. Any other OSError, such as a full disk, may pass.
_PERMANENT_OS_ERRORS = (
    FileNotFoundError,
    FileExistsError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)


class GazelineError(Exception):
    """A fault that the user can mend, such as a bad file or an impossible setting.

    The message names the file, row or key, and says what to do. The command line prints it with
    no traceback, and exits with status 2.

    Example:
        Tell a bad table from a bug:

            try:
                result = gazeline.refine("gaze.csv", screen_px=(1920, 1080))
            except gazeline.GazelineError as error:
                print(error)  # gaze.csv, row 3, column x_px: 'two' is not a plain number.
    """


class TransientError(GazelineError):
    """A fault that may pass by itself, such as a server that is down, and so is worth a retry."""


class ReportedError(GazelineError):
    """A child process has failed, and has already printed why."""


class UnusableError(Exception):
    """One file of a dataset gives no sample. Its reader notes the reason and goes on."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the program with one message, and no traceback, on a fault that the user can mend."""
    try:
        yield
    except ReportedError:
        raise SystemExit(EXIT_USER_ERROR) from None
    except (GazelineError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(EXIT_TRANSIENT if _is_transient(error) else EXIT_USER_ERROR) from None
    except KeyboardInterrupt:
        raise SystemExit(EXIT_INTERRUPTED) from None


def _is_transient(error: Exception) -> bool:
    if isinstance(error, _PERMANENT_OS_ERRORS):
        return False
    return isinstance(error, TransientError | OSError)
