"""Print where the CPU time of a video's frame goes, with the shipped model."""

import argparse
import time
from collections import Counter
from pathlib import Path
from typing import Any

from gazeline.faces.tracker import Tracker
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.runtime import OnnxModel
from gazeline.machine import limit_cores
from gazeline.media import video


def count_time(owner: object, name: str, spent_s: Counter[str]) -> None:
    """Make a function add the CPU time of its own thread to `spent_s`, under its name."""
    function = getattr(owner, name)

    def timed(*arguments: Any) -> Any:
        started_s = time.thread_time()
        result = function(*arguments)
        spent_s[name] += time.thread_time() - started_s
        return result

    setattr(owner, name, timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    path = parser.parse_args().video

    limit_cores(1)  # so that the gaze model runs on the thread that is timed
    estimator = GazeEstimator()
    spent_s: Counter[str] = Counter()
    count_time(Tracker, "update", spent_s)
    count_time(Tracker, "_follow_visible", spent_s)
    count_time(OnnxModel, "estimate", spent_s)
    count_time(video, "_as_displayed", spent_s)

    process_s, thread_s = time.process_time(), time.thread_time()
    frames = sum(1 for _ in estimator.estimate_frames(video.video_frames(path)))
    whole_s, main_s = time.process_time() - process_s, time.thread_time() - thread_s
    decoding_s = whole_s - main_s - spent_s["update"]  # FFmpeg's are the only other threads

    steps_s = {
        "Landmarks of the faces that are followed": spent_s["_follow_visible"],
        "The search for new faces": spent_s["update"] - spent_s["_follow_visible"],
        "Decoding, and conversion to RGB": decoding_s + spent_s["_as_displayed"],
        "The gaze model": spent_s["estimate"],
    }
    steps_s["Pose, patches, the eyes' state and the rest"] = whole_s - sum(steps_s.values())
    print("| Step | CPU time for each frame | Share |\n|---|---|---|")
    for step, step_s in (steps_s | {"In all": whole_s}).items():
        print(f"| {step} | {1000 * step_s / frames:.1f} ms | {step_s / whole_s:.0%} |")


if __name__ == "__main__":
    main()
