"""The light install of docs/deployment.md runs what it promises, and explains the rest.

Nothing is downloaded: the test's environment has links to those packages that the recipe names.
"""

import json
import os
import re
import shlex
import subprocess
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import polars as pl
import pytest
from drawn_face import Head, draw_heads
from footage import write_video
from packaging.requirements import Requirement
from support import ROOT, gaze_log, screen_log

import gazeline

# One process runs all the commands. Its faces are drawn ones, whose gaze no real model can read.
RUN_COMMANDS = """
import contextlib, io, json, sys
from drawn_face import DrawnFaceFinder
from footage import DrawnIrisFinder
from gazeline.cli.app import main
from gazeline.inference import estimator, runtime

estimator.Landmarker = lambda path: DrawnFaceFinder()
endings = {}
for line in json.load(sys.stdin):
    if line.startswith("calibrate"):
        runtime.OnnxModel.estimate = DrawnIrisFinder.estimate
        runtime.OnnxModel.darkness = DrawnIrisFinder.darkness
    sys.argv, said = ["gazeline", *line.split()], io.StringIO()
    with contextlib.redirect_stderr(said), contextlib.redirect_stdout(said):
        try:
            main()
        except SystemExit as ending:
            endings[line] = [ending.code, said.getvalue()]
print(json.dumps(endings))
"""
WORKING = [
    "--help",
    "predict ann.mp4 -o gaze.csv --overlay gaze.mp4 --smooth --screen 1920x1080",
    "calibrate ann.mp4 ann.targets.csv --screen 1920x1080 -o ann.json",
    "predict ann.mp4 -o gaze.xlsx --profile ann.json",
    "predict a*.mp4 -o folder.parquet --screen 1920x1080",
    "export -o shipped.onnx",
    "refine log.csv -o refined.csv --screen 1920x1080",
    "refine log.csv -o online.csv --screen 1920x1080 --online",
    "refine angles.parquet -o refined.parquet --reference model.onnx",
    "evaluate refined.csv --report quality.html",
    "evaluate angles.parquet refined.parquet",
]
NEEDING_MORE = [
    "predict ann.mp4 -o no.csv --model model",
    "refine log.csv -o no.csv --screen 1920x1080 --method paper",
    "export model -o no.onnx",
    "train-pt -o no.safetensors",
    "init no",
]
FOR_WORKSPACES = [
    "inspect",
    "run",
    "ablate",
    "schedule --interval 1h",
    "promote",
    "reproduce 1 no",
    "forget ann --yes",
    "ui",
]


def recipe_packages():
    text = (ROOT / "docs/deployment.md").read_text(encoding="utf-8").replace("\\\n", " ")
    return shlex.split(re.search(r"install --no-compile -c constraints.txt (.*)", text)[1])


def with_requirements(names):
    """Return the installed distributions of these names, and all that they require."""
    found, waiting = {}, list(names)
    while waiting:
        distribution = metadata.distribution(waiting.pop())
        if distribution.name not in found:
            found[distribution.name] = distribution
            for needed in map(Requirement, distribution.requires or []):
                if needed.marker is None or needed.marker.evaluate({"extra": ""}):
                    waiting.append(needed.name)
    return found.values()


def light_python(folder):
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for distribution in with_requirements(recipe_packages()):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(distribution.locate_file(name))
    return folder / "bin/python"


def write_inputs(folder):
    screen = gazeline.Rig.of(screen_px=(1920, 1080)).screen()
    points_px = [(300, 200), (1600, 200), (960, 540), (300, 900), (1600, 900)]
    heads = [Head(320, 180, 200, target_mm=screen.to_camera_mm(point)) for point in points_px]
    frames = [draw_heads(head) for head in heads for _ in range(8)]
    write_video(folder / "ann.mp4", frames, [number / 8 for number in range(len(frames))])
    targets = pl.DataFrame(points_px, ["x_px", "y_px"], orient="row").with_row_index("time_s")
    targets.write_csv(folder / "ann.targets.csv")
    screen_log(people=3, frames=40).write_csv(folder / "log.csv")
    gaze_log(people=3, frames=20).write_parquet(folder / "angles.parquet")
    (folder / "model").symlink_to(ROOT / "tests/compatibility/stored/model")
    (folder / "model.onnx").symlink_to(ROOT / "tests/compatibility/stored/model.onnx")


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The folder in which the commands ran, and each one's exit status and output."""
    folder = tmp_path_factory.mktemp("light")
    write_inputs(folder)
    paths = [str(Path(gazeline.__file__).parents[1]), str(ROOT / "tests")]
    done = subprocess.run(
        [light_python(tmp_path_factory.mktemp("environment")), "-c", RUN_COMMANDS],
        input=json.dumps(WORKING + NEEDING_MORE + FOR_WORKSPACES),
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "GAZELINE_MODEL_CACHE": "empty"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return folder, json.loads(done.stdout)


def test_the_recipe_brings_in_no_large_package():
    names = {each.name.lower() for each in with_requirements(recipe_packages())}
    assert "numpy" in names
    assert not names & {"torch", "dvc", "prefect", "mlflow", "scipy", "pyarrow", "onnx", "pandas"}


def test_it_predicts_calibrates_refines_and_evaluates(ran):
    folder, endings = ran
    assert {line: endings[line] for line in WORKING if endings[line][0] != 0} == {}
    assert pl.read_csv(folder / "gaze.csv")["yaw_deg"].count() == 40
    assert pl.read_parquet(folder / "folder.parquet")["calibrated"].all()


def test_the_other_commands_say_what_to_install_and_leave_nothing(ran):
    folder, endings = ran
    for line in NEEDING_MORE:
        status, said = endings[line]
        assert status == 2, line
        assert re.search(r"needs the package \w+.*pip install", said), (line, said)
    assert {line: endings[line] for line in FOR_WORKSPACES if endings[line][0] != 2} == {}
    assert not [*folder.glob("no"), *folder.glob("no.*")]
