"""Compare the peak memory of `gazeline predict` on ten and on a hundred copies of a recording."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from gazeline.media.recordings import find_targets, targets_path

_COUNTS = (10, 100)
_SAMPLING_INTERVAL_S = 0.05


def peak_gb(command: list[object]) -> float:
    """Run a command, and return the peak of the resident memory of all its processes together."""
    peak_bytes = 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as parent:
        while parent.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = [parent, *parent.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in processes))
            time.sleep(_SAMPLING_INTERVAL_S)
    if parent.returncode:
        sys.exit("gazeline failed")
    return peak_bytes / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=f"{__doc__} Other options go to `predict`.")
    parser.add_argument("video", type=Path, help="a video, with or without its targets beside it")
    arguments, options = parser.parse_known_args()
    targets = find_targets(arguments.video)
    peaks_gb = []
    for count in _COUNTS:
        with tempfile.TemporaryDirectory() as scratch:
            for number in range(count):
                video = Path(scratch, f"p{number}{arguments.video.suffix}")
                video.symlink_to(arguments.video.resolve())
                if targets:
                    shutil.copy(targets, targets_path(video, targets.suffix))
            command = [Path(sys.executable).with_name("gazeline"), "predict", scratch]
            peaks_gb.append(peak_gb([*command, "-o", Path(scratch, "gaze.csv"), *options]))
        print(f"{count} videos: {peaks_gb[-1]:.3f} GB, {peaks_gb[-1] / peaks_gb[0]:.2f}× the first")


if __name__ == "__main__":
    main()
