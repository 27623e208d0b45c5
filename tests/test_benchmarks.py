import re

import cv2
import pytest
from facekit import write_made_up
from footage import scene, write_model, write_video
from support import ROOT, command

pytestmark = pytest.mark.slow


def test_the_speed_table_has_a_ratio_for_each_chosen_row(tmp_path):
    names = ("refine_large", "training", "dataset_growth")
    script = ROOT / "benchmarks/speed_table.py"
    shown = command(tmp_path, "python", script, *names, "--trial").stdout
    assert re.search(r"`refine` on 10,000 CSV rows.* polars: .*× the time \| [\d.]+ GB", shown)
    assert re.search(r"The plain loop: \d+ images/s \| [\d.]+× the speed", shown)
    assert re.search(r"\| 500 and 5,000 samples \| .* GB \| [\d.]+× \|", shown)


def test_the_video_benchmarks_report_latency_and_symmetry(portrait, tmp_path):
    video = write_video(tmp_path / "a.mp4", [scene(portrait, (320, 180, 200))] * 5)
    model = write_model(tmp_path / "model")
    shown = command(tmp_path, "python", ROOT / "benchmarks/video.py", video, model).stdout
    assert re.search(r"A frame, .*95%(?s:.*)ONNX Runtime: .*×", shown)
    cv2.imwrite(str(tmp_path / "a.png"), scene(portrait, (320, 180, 200)))
    shown = command(tmp_path, "python", ROOT / "benchmarks/symmetry.py", "a.png", model).stdout
    assert re.search(r"mirrored: .* off by [\d.]+°\nrolled by 30°", shown)


def test_the_frame_profile_times_each_step(portrait, tmp_path):
    video = write_video(tmp_path / "a.mp4", [scene(portrait, (320, 180, 200))] * 5)
    shown = command(tmp_path, "python", ROOT / "benchmarks/frame_profile.py", video).stdout
    steps_ms = dict(re.findall(r"\| (?:The )?(\w+)[^|]* \| ([\d.]+) ms", shown))
    assert min(float(steps_ms[step]) for step in ("Landmarks", "search", "gaze")) > 0


def test_the_anatomy_benchmark_finds_the_corners_of_a_made_up_mesh(tmp_path):
    options = (write_made_up(tmp_path / "mesh"), "--people", 3)
    shown = command(tmp_path, "python", ROOT / "benchmarks/anatomy.py", *options).stdout
    assert re.search(r"\| Outer corner \| 12\.5, -?0\.0, -6\.1 ± 0\.0, 0\.0, 0\.0 \|", shown)
