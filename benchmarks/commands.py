"""Measure a whole command. Its peak memory starts from the caller's, so keep that small."""

import os
import subprocess
import sys
import time
from pathlib import Path

_GAZELINE = Path(sys.executable).with_name("gazeline")


def seconds_and_gb(*arguments: object) -> tuple[float, float]:
    started_s = time.perf_counter()
    with subprocess.Popen([_GAZELINE, *map(str, arguments)], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("gazeline failed")
    return time.perf_counter() - started_s, usage.ru_maxrss * 1024 / 1e9
