"""The first release of gazeline, for tests of what its users stored."""

import io
import subprocess
import tarfile

from support import ROOT

from gazeline.files import PACKAGE, read_json, write_text

COMMIT = "41ab75a"


def has_history():
    found = subprocess.run(
        ["git", "cat-file", "-e", COMMIT], cwd=ROOT, capture_output=True, check=False
    )
    return found.returncode == 0


def unpack_release(folder):
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
    return folder


def released_template():
    """The text of each file that the release put in a workspace, by its path."""
    return read_json(next(PACKAGE.rglob("format_1.json")))["files"]


def write_released_workspace(folder):
    """The files of a workspace that the release made, as in a copy without git's history."""
    for name, text in (released_template() | {"forgotten.txt": ""}).items():
        write_text(folder / name, text)
    return folder
