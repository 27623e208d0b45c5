"""Keep users' files out of the places that a run, or `forget`, deletes.

A command refuses to write in such a place. A file that got there in another way is moved to
`rescued/` before the deletion.
"""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.progress import say
from gazeline.storage.config import layout

# A run deletes or rewrites these: the `outs` of dvc.yaml, and what its stages clear by themselves.
STAGE_OUTPUTS = (
    *(path for path in layout.FROM_PEOPLE if path != layout.INSPECTION),
    *layout.FROM_NOBODY,
    layout.SHARDS,
    layout.FOLDS,
)

# The ablation's figures are named after their datasets, so only a list tells them from a user's.
LISTING = "written.txt"

_NETWORK = r"(.*/)?(model\.safetensors|card\.json)"
_STORE = r"(.*/)?(store\.json|[0-9a-f]+\.(u8|parquet))"
_FOLD_TABLE = r"\d+\.parquet"
_LEFTOVERS = r"(.*/)?(\..*\.partial|\.DS_Store|\.gitignore)"  # from a killed write, macOS and DVC

# For each folder that stages own, this pattern matches the files that they write in it.
STAGE_FILES = {
    layout.MODEL: rf"{_NETWORK}|person_transform\.safetensors",
    layout.SHIP: rf"{_NETWORK}|.*/gaze\.onnx",
    layout.PLOTS: r"(steps|people|curves|history)\.csv",
    layout.CROSS_DATASET: r"[\w-]+\.parquet",
    layout.LEADERBOARDS: r"\w+/(predictions\.parquet|(initial|refined|for_codalab_\w+)\.zip)",
    layout.SAMPLES.parent: _STORE,
    layout.SYNTHETIC: _STORE,
    layout.CHECKPOINTS: r".*/[0-9a-f]{64}\.safetensors",
    layout.WORK / "test_on": _STORE,
    layout.WORK / "pretrain": _NETWORK,
    layout.WORK / "train": _NETWORK,
    layout.WORK / "final": _NETWORK,
    layout.WORK / "ablation": rf"{_NETWORK}|README\.txt",
    layout.WORK / "predict": rf"{_FOLD_TABLE}|pretrain\.parquet|(ablation|ablate_on|test_on)/.*",
    layout.WORK / "calibrate": _FOLD_TABLE,
    layout.WORK / "transform": _FOLD_TABLE,
    layout.WORK / "train_pt": r"\d+\.safetensors",
    layout.WORK / "logs": r".*\.log|stage_times\.txt",
}


def check_output(path: Path, *, force: bool, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a file that cannot be made, would not last or would replace one.

    `force` allows an existing file, but never one of `inputs` or a file inside one of them.
    """
    check_outside_stage_outputs(path)
    for parent in path.parents:
        if parent.is_file():
            raise GazelineError(f"{parent} is a file, so {path} cannot be made. Choose another.")
    if not path.exists():
        return
    for source in inputs:
        if not source.exists():
            continue
        if path.samefile(source) or path.resolve().is_relative_to(source.resolve()):
            raise GazelineError(
                f"{path} is part of the input, which is never replaced. Choose another."
            )
    if path.is_dir():
        raise GazelineError(f"{path} is a folder. Name a file.")
    if not force:
        raise GazelineError(f"{path} exists. Choose another name, or replace it with --force.")


def check_report(path: Path, *, force: bool) -> None:
    """Refuse, before any work, a page that `check_output` would, or that is not named as one."""
    if path.suffix.lower() != ".html":
        raise GazelineError(f"{path} must end in .html.")
    check_output(path, force=force, inputs=[])


def check_outside_stage_outputs(path: Path | str) -> None:
    """Refuse a file or folder that the next run of a workspace would delete."""
    if place := stage_output_containing(Path(path)):
        raise GazelineError(
            f"{path} would be lost, since `gazeline run` deletes and rewrites {place}. "
            "Choose a place outside it."
        )


def stage_output_containing(path: Path) -> Path | None:
    """Return the stage output of any workspace that is `path` or holds it, through any links."""
    targets = [path.resolve()]
    if path.is_symlink():  # a write may follow the link or replace it
        targets.append(path.parent.resolve() / path.name)
    # A workspace's folders may be links to another disk, from where no parent leads back to it.
    # So the search also starts from the unresolved path and from the current folder.
    folders: list[Path] = []
    for start in (path.absolute(), *targets, Path.cwd()):
        folders += [start, *start.parents]
    for workspace in filter(_is_workspace, dict.fromkeys(folders)):
        for output in STAGE_OUTPUTS:
            place = (workspace / output).resolve()
            if any(target.is_relative_to(place) for target in targets):
                return workspace.resolve() / output
    return None


def rescue_user_files(workspace: Path) -> None:
    """Move each file that no stage wrote to the same place under `rescued/`, and say so."""
    listed = listed_files(workspace / layout.ABLATION_FILES)
    for folder, pattern in STAGE_FILES.items():
        for path in sorted((workspace / folder).rglob("*")):
            name = path.relative_to(workspace / folder).as_posix()
            is_file = path.is_symlink() or not path.is_dir()
            if is_file and path not in listed and not re.fullmatch(f"{pattern}|{_LEFTOVERS}", name):
                place = _unused_path(workspace / layout.RESCUED / folder / name)
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, place)
                say(f"Moved {path} to {place}, since runs replace {folder}.")


def listed_files(folder: Path) -> list[Path]:
    """Return the files in `folder` that its listing names, and last the listing itself."""
    listing = folder / LISTING
    if not listing.is_file():
        return []
    names = listing.read_text(encoding="utf-8", errors="replace").splitlines()
    return [*(path for path in folder.iterdir() if path.name in names), listing]


def _is_workspace(folder: Path) -> bool:
    return (folder / "dvc.yaml").is_file() and (folder / "stages" / "publish.py").is_file()


def _unused_path(path: Path) -> Path:
    """Return `path` or, if that is taken, the first free one of name-2, name-3 and so on."""
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate
