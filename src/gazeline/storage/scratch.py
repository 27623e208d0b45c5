"""A temporary folder for people's eyes, which even a killed process does not leave behind."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Its input ends when the process that started it does, however that ends.
_DELETE_AT_END_OF_INPUT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


@contextmanager
def scratch_for_eyes(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new folder, in `parent` or else in the system's place for temporary files.

    A second process waits to delete it, in a session of its own, which a closed terminal spares.
    """
    with tempfile.TemporaryDirectory(prefix="gazeline-eyes-", dir=parent) as folder:
        command = [sys.executable, "-I", "-S", "-c", _DELETE_AT_END_OF_INPUT, folder]
        watcher = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        try:
            yield Path(folder)
        finally:
            watcher.communicate()
