"""Where the files that a user names may be written."""

from collections.abc import Iterable
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.storage import layout

# What a run deletes or rewrites: the `outs` of dvc.yaml, and what its stages clear by themselves.
STAGE_OUTPUTS = (
    *(path for path in layout.FROM_PEOPLE if path != layout.INSPECTION),
    *layout.FROM_NOBODY,
    layout.SHARDS,
    layout.FOLDS,
)


def check_output(path: Path, *, force: bool, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a file that cannot be made or would not last, or would replace one.

    `force` allows an existing file, but never one of `inputs` or of the files that they hold.
    """
    check_outside_stage_outputs(path)
    if above := next((folder for folder in path.parents if folder.is_file()), None):
        raise GazelineError(f"{above} is a file, so {path} cannot be made. Choose another.")
    if not path.exists():
        return
    for source in (source for source in inputs if source.exists()):
        if path.samefile(source) or path.resolve().is_relative_to(source.resolve()):
            raise GazelineError(
                f"{path} is part of the input, which is never replaced. Choose another."
            )
    if path.is_dir():
        raise GazelineError(f"{path} is a folder. Name a file.")
    if not force:
        raise GazelineError(f"{path} exists. Choose another name, or replace it with --force.")


def check_outside_stage_outputs(path: Path | str) -> None:
    """Refuse a file or folder that the next run of a workspace would delete."""
    if place := stage_output_containing(Path(path)):
        raise GazelineError(
            f"{path} would be lost, since `gazeline run` deletes and rewrites {place}. "
            "Choose a place outside it."
        )


def stage_output_containing(path: Path) -> Path | None:
    """The stage output of any workspace that is `path` or holds it, through any links."""
    targets = [path.resolve()]
    if path.is_symlink():  # a write may follow the link or replace it
        targets.append(path.parent.resolve() / path.name)
    # A workspace's folders may be links to another disk, from where no parent leads back to it.
    starts = (path.absolute(), *targets, Path.cwd())
    folders = dict.fromkeys(folder for start in starts for folder in (start, *start.parents))
    for workspace in filter(_is_workspace, folders):
        for output in STAGE_OUTPUTS:
            place = (workspace / output).resolve()
            if any(target.is_relative_to(place) for target in targets):
                return workspace.resolve() / output
    return None


def _is_workspace(folder: Path) -> bool:
    return (folder / "dvc.yaml").is_file() and (folder / "stages" / "publish.py").is_file()
