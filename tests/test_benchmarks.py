import re

from support import ROOT, command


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
