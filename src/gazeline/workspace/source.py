"""The files that a workspace takes from the installed package."""

from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.files import PACKAGE

# A wheel carries the checkout's pipeline files beside the package: DVC hashes the package, and
# refuses a folder with a .dvcignore in it. An editable install reads them where they are.
_PACKAGED = PACKAGE.with_name("gazeline_template")
TEMPLATE = _PACKAGED if _PACKAGED.is_dir() else PACKAGE.parents[1]


def link_package(workspace: Path) -> None:
    """Point `src/gazeline` at the code that runs, which is how DVC sees an upgrade."""
    link = workspace / "src" / "gazeline"
    if link.is_symlink() and link.resolve() != PACKAGE:
        link.unlink()
    if not link.exists():
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(PACKAGE, target_is_directory=True)
    if link.resolve() != PACKAGE:
        raise GazelineError(
            f"{link} is not the gazeline that is running ({PACKAGE}), so DVC would watch the wrong "
            "code. In a checkout, use `make run`."
        )
