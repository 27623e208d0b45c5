import re

import cv2
import pytest
from facekit import write_made_up
from footage import scene, write_model, write_video
from support import ROOT, command

pytestmark = pytest.mark.slow


def test_the_speed_benchmark_reports_each_loop_against_the_plain_one(tmp_path):
    options = ("--width", 4, "--steps", 1, "--rounds", 1)
    shown = command(tmp_path, "python", ROOT / "benchmarks/speed.py", *options).stdout
    assert re.search(r"plain loop, fp32: \d+ images/s .* 1\.00×\ngazeline, fp32: \d+", shown)


def test_the_refinement_benchmark_reports_both_sizes(tmp_path):
    options = ("--rows", 4000, "--people", 4, "--online")
    shown = command(tmp_path, "python", ROOT / "benchmarks/refine.py", *options).stdout
    assert re.search(r"400 rows: .* 1\.0×, .* GB\n4,000 rows: ", shown)


def test_the_scale_benchmark_reports_both_sizes(tmp_path):
    shown = command(tmp_path, "python", ROOT / "benchmarks/scale.py", "--samples", 5000).stdout
    assert re.search(r"500 samples: .*\n5,000 samples: normalised in .* private memory", shown)


def test_the_video_benchmarks_report_speed_memory_and_symmetry(portrait, tmp_path):
    video = write_video(tmp_path / "a.mp4", [scene(portrait, (320, 180, 200))] * 5)
    model = write_model(tmp_path / "model")
    shown = command(tmp_path, "python", ROOT / "benchmarks/video.py", video, model).stdout
    assert re.search(r"50 frames.* GB, [\d.]+× .*(?s:.*)95%(?s:.*)ONNX Runtime: .*×", shown)
    cv2.imwrite(str(tmp_path / "a.png"), scene(portrait, (320, 180, 200)))
    shown = command(tmp_path, "python", ROOT / "benchmarks/symmetry.py", "a.png", model).stdout
    assert re.search(r"mirrored: .* off by [\d.]+°\nrolled by 30°", shown)


def test_the_anatomy_benchmark_finds_the_corners_of_a_made_up_mesh(tmp_path):
    options = (write_made_up(tmp_path / "mesh"), "--people", 3)
    shown = command(tmp_path, "python", ROOT / "benchmarks/anatomy.py", *options).stdout
    assert re.search(r"\| Outer corner \| 12\.5, -?0\.0, -6\.1 ± 0\.0, 0\.0, 0\.0 \|", shown)
