"""The files that a workspace takes from the installed package."""

from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.files import PACKAGE

# A wheel carries the checkout's pipeline files beside the package: DVC hashes the package, and
# refuses a folder with a .dvcignore in it. An editable install reads them where they are.
_PACKAGED = PACKAGE.with_name("gazeline_template")
TEMPLATE = _PACKAGED if _PACKAGED.is_dir() else PACKAGE.parents[1]


def template_files() -> dict[str, str]:
    """Return the text of each file that upgrades maintain, by its path in a workspace."""
    paths = [TEMPLATE / name for name in ("dvc.yaml", "params.yaml", ".dvcignore")]
    for scripts in ("stages", "flows"):
        paths += sorted((TEMPLATE / scripts).glob("*.py"))
    files = {path.relative_to(TEMPLATE).as_posix(): read_verbatim(path) for path in paths}
    return files | {".gitignore": read_verbatim(Path(__file__).with_name("gitignore"))}


def read_verbatim(path: Path) -> str:
    """Read a text file so that any bytes in it that are not UTF-8 can be written back."""
    return path.read_text(encoding="utf-8-sig", errors="surrogateescape")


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
