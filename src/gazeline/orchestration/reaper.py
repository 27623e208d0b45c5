"""Kill every process that has a mark in its environment, once standard input closes.

A run cannot clean up after its own SIGKILL, but the system then closes its end of the pipe.
"""

import sys
import time
from contextlib import suppress

import psutil

_PATIENCE_S = 30


def marked(mark: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"])
    return [process for process in processes if mark in (process.info["environ"] or {})]


def main() -> None:
    sys.stdin.read()
    deadline_s = time.monotonic() + _PATIENCE_S
    while (processes := marked(sys.argv[1])) and time.monotonic() < deadline_s:
        for process in processes:
            with suppress(psutil.Error):
                # Some programs overwrite their environment to show a title.
                for each in (*process.children(recursive=True), process):
                    each.kill()
        time.sleep(0.05)


if __name__ == "__main__":
    main()
