"""Time one frame of a video, and one eye in ONNX Runtime against eager torch."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gazeline.geometry.mirroring import View
from gazeline.inference.estimator import GazeEstimator
from gazeline.inference.export import export_model
from gazeline.inference.runtime import OnnxModel
from gazeline.media.video import video_frames
from gazeline.models.bundle import load_model
from gazeline.models.prediction import estimate_patches

_ROUNDS = 10
_CALLS_PER_ROUND = 40


def time_frames(video: Path, exported: Path) -> None:
    """Print the time that one frame takes, with its decoding."""
    estimator = GazeEstimator(exported, allow_synthetic=True)
    taken_s, last_s = [], time.perf_counter()
    for frame in video_frames(video):
        estimator.estimate(frame.image, frame.time_s)
        now_s = time.perf_counter()
        taken_s.append(now_s - last_s)
        last_s = now_s
    frame_interval_s = frame.time_s / (len(taken_s) - 1)
    ratio = frame_interval_s / statistics.mean(taken_s)
    print(f"A frame, with decoding: {latency(taken_s)}; {ratio:.2f}× as fast as it plays")


def time_runtimes(model: Path, exported: Path) -> None:
    """Print the time that one eye takes in eager torch, and in ONNX Runtime."""
    network, onnx = load_model(model)[0], OnnxModel(exported)
    patch = np.random.default_rng(0).integers(0, 256, (1, *onnx.patch.shape), np.uint8)
    view = View(np.zeros(1, bool), np.zeros(1))
    eager_s, onnx_s = [], []
    for _ in range(_ROUNDS):  # in turns, so that a busy moment slows both
        eager_s += time_calls(lambda: estimate_patches(network, patch, view))
        onnx_s += time_calls(lambda: onnx.estimate(patch, view))
    ratio = statistics.median(eager_s) / statistics.median(onnx_s)
    print(f"One eye, eager torch: {latency(eager_s)}")
    print(f"One eye, ONNX Runtime: {latency(onnx_s)}; {ratio:.2f}× as fast")


def time_calls(call: Callable[[], object]) -> list[float]:
    """Return the seconds that each call of one round takes, after a warm-up."""
    taken_s = []
    for _ in range(_CALLS_PER_ROUND):
        started_s = time.perf_counter()
        call()
        taken_s.append(time.perf_counter() - started_s)
    return taken_s[_CALLS_PER_ROUND // 4 :]  # at first, the other runtime's threads still spin


def latency(taken_s: list[float]) -> str:
    """Describe durations by their median and their 95th percentile."""
    cuts_s = statistics.quantiles(taken_s, n=20)
    return f"median {1000 * cuts_s[9]:.1f} ms, 95% within {1000 * cuts_s[18]:.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="an .mp4 file")
    parser.add_argument("model", type=Path, help="a published model's folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        export_model(arguments.model, Path(scratch, "model.onnx"))
        time_frames(arguments.video, Path(scratch, "model.onnx"))
        time_runtimes(arguments.model, Path(scratch, "model.onnx"))


if __name__ == "__main__":
    main()
