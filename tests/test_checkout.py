"""What git, make and ruff do in a checkout."""

import shutil
import subprocess
import sys
from importlib.util import find_spec

import grimp
from support import ROOT, command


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


def test_make_names_the_python_that_it_lacks_and_keeps_the_environment(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    for name in ("pyproject.toml", "constraints.txt"):
        (tmp_path / name).touch()
    (tmp_path / ".python-version").write_text("3.99\n")
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/mine").touch()
    for python in ("missing", sys.executable):
        done = subprocess.run(
            ["make", f"PYTHON={python}"], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode != 0
        assert "gazeline needs Python 3.99" in done.stderr
    assert [path.name for path in (tmp_path / ".venv").iterdir()] == ["mine"]


def test_ruff_holds_all_that_a_bare_node_imports_to_python_3_12():
    graph = grimp.build_graph("gazeline", exclude_type_checking_imports=True, cache_dir=None)
    modules = set()
    for package in ("gazeline.training", "gazeline.synthesis"):
        modules |= graph.find_descendants(package)
        modules |= graph.find_upstream_modules(package, as_package=True)
    modules |= {find_spec(module).parent for module in modules} | {"gazeline"}

    def allows_3_14(module):
        code = "try:\n    pass\nexcept KeyError, OSError:\n    raise\n"
        arguments = ("check", "--select=F", "--stdin-filename", find_spec(module).origin)
        return command(ROOT, "ruff", *arguments, typed=code, check=False).returncode == 0

    assert allows_3_14("gazeline.cli.app")
    assert sorted(filter(allows_3_14, modules)) == [], "Add these to per-file-target-version."
