"""Make `stored/` again with the first release, in about two minutes.

PYTHONPATH=tests python tests/compatibility/make_stored.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from released import unpack_release

HERE = Path(__file__).resolve().parent


def main():
    with tempfile.TemporaryDirectory() as scratch:
        release = unpack_release(Path(scratch, "release"))
        search_path = os.pathsep.join([str(release / "src"), str(release / "tests")])
        subprocess.run(
            [sys.executable, HERE / "write_with_release.py"],
            cwd=scratch,
            env=os.environ | {"PYTHONPATH": search_path},
            check=True,
        )
        shutil.rmtree(HERE / "stored", ignore_errors=True)
        shutil.copytree(Path(scratch, "stored"), HERE / "stored")


if __name__ == "__main__":
    main()
