"""Measure whole commands, of this gazeline and of its first release.

A command's peak memory starts from its caller's, so the caller must import nothing large.
"""

import compileall
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "41ab75a"  # the commit of version 0.1.0

_BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Usage:
    """What a command took, with all of its child processes."""

    wall_s: float
    cpu_s: float
    peak_gb: float  # of its largest process
    first_line_s: float
    output: str


def measure(program: str, *arguments: object, cwd: Path | None = None, tree: Path = ROOT) -> Usage:
    """Run a program of this environment, on the gazeline and the benchmarks in `tree`."""
    environment = os.environ | {
        "PATH": os.pathsep.join([str(_BIN), *os.get_exec_path()]),
        "PYTHONPATH": os.pathsep.join([str(tree / "src"), str(tree / "benchmarks")]),
    }
    command = [str(_BIN / program), *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    started_s = time.perf_counter()
    with subprocess.Popen(command, cwd=cwd, env=environment, **pipes) as child:
        output = child.stdout.readline()
        first_line_s = time.perf_counter() - started_s
        output += child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    wall_s = time.perf_counter() - started_s
    if status:
        sys.exit(f"{output}\nThis failed: {' '.join(command)}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(wall_s, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9, first_line_s, output)


def call(function: str, *arguments: object, cwd: Path | None = None, tree: Path = ROOT) -> Usage:
    """Call a benchmark's `module.function` in a process of its own. Paths arrive as text."""
    plain = [str(value) if isinstance(value, Path) else value for value in arguments]
    code = f"import {function.partition('.')[0]}; {function}(*{plain!r})"
    return measure("python", "-c", code, cwd=cwd, tree=tree)


def unpack_release(folder: Path) -> Path:
    """Take the first release from git's history, with bytecode as an installation would have."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    compileall.compile_dir(folder / "src", quiet=1)
    return folder
