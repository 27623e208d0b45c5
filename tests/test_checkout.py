"""What git takes from a checkout."""

import shutil
import subprocess

from support import ROOT


def test_git_ignores_what_commands_write_and_none_of_the_project(tmp_path):
    written = ["inspect.html", "gaze.mp4", "me.jpg", "gaze.csv", "profile.json", "drawn/a.jpg"]
    project = ["README.md", "LICENSE", "Makefile", "pyproject.toml", "constraints.txt", ".ci/run"]
    project += ["dvc.yaml", "dvc.lock", "params.yaml", "forgotten.txt", ".dvcignore", ".dvc/config"]
    folders = ("benchmarks", "docs", "flows", "src", "stages", "tests")
    project += [f"{folder}/new.py" for folder in folders]
    shutil.copy(ROOT / ".gitignore", tmp_path)
    written.append("mlruns/mlflow.db")
    project.append("mlruns/.gitignore")
    (tmp_path / "mlruns").mkdir()
    shutil.copy(ROOT / "mlruns/.gitignore", tmp_path / "mlruns")
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    ignored = subprocess.check_output(
        ["git", "check-ignore", *written, *project], cwd=tmp_path, text=True
    )
    assert ignored.split() == written
