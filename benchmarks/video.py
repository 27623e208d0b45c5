"""Time `gazeline predict` against a video's own length, and ONNX Runtime against eager torch."""
# A command's peak memory starts from this process's, so gazeline is imported only after them.
# ruff: noqa: PLC0415

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import av
from commands import seconds_and_gb

_LOOPS = 10  # of the video, to see whether memory grows with its length
_ROUNDS = 10
_CALLS_PER_ROUND = 40


def write_looped(video: Path, path: Path) -> tuple[int, float]:
    """Write a video several times in a row, and return the frames and the seconds of one loop."""
    with av.open(video) as source, av.open(path, "w") as looped:
        stream = source.streams.video[0]
        copy = looped.add_stream_from_template(stream)
        for loop in range(_LOOPS):
            source.seek(0)
            for packet in source.demux(stream):
                if packet.dts is None:  # the empty packet that ends a stream
                    continue
                packet.pts += loop * stream.duration
                packet.dts += loop * stream.duration
                packet.stream = copy
                looped.mux(packet)
        return stream.frames, float(stream.duration * stream.time_base)


def time_commands(video: Path, model: Path, scratch: Path) -> None:
    """Print the speed and peak memory of whole commands, from start to end."""
    exported, long = scratch / "model.onnx", scratch / "long.mp4"
    seconds_and_gb("export", model, "-o", exported)
    frames, length_s = write_looped(video, long)
    peaks_gb = []
    for source, loops, model_path, model_kind in (
        (video, 1, exported, "ONNX"),
        (video, 1, model, "a folder"),
        (long, _LOOPS, exported, "ONNX"),
    ):
        options = ("--model", model_path, "-o", scratch / "gaze.csv", "--force")
        taken_s, peak_gb = seconds_and_gb("predict", source, *options)
        peaks_gb.append(peak_gb)
        print(
            f"Command, {loops * frames} frames, from {model_kind}: "
            f"{taken_s:.1f} s, {loops * length_s / taken_s:.2f}× as fast as it plays; "
            f"{peak_gb:.3f} GB, {peak_gb / peaks_gb[0]:.2f}× the first"
        )


def time_frames(video: Path, exported: Path) -> None:
    """Print the time that one frame takes, with its decoding."""
    from gazeline.inference.estimator import GazeEstimator
    from gazeline.media.video import video_frames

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
    import numpy as np

    from gazeline.geometry.mirroring import View
    from gazeline.inference.runtime import OnnxModel
    from gazeline.models.bundle import load_model
    from gazeline.models.prediction import estimate_patches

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
        time_commands(arguments.video, arguments.model, Path(scratch))
        time_frames(arguments.video, Path(scratch, "model.onnx"))
        time_runtimes(arguments.model, Path(scratch, "model.onnx"))


if __name__ == "__main__":
    main()
