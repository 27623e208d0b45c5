"""Move a user's own files out of the folders that a run, or `forget`, deletes."""

import itertools
import re
import shutil
from pathlib import Path

from gazeline.progress import say
from gazeline.storage import layout

_NETWORK = r"(.*/)?(model\.safetensors|card\.json)"
_STORE = r"(.*/)?(store\.json|[0-9a-f]+\.(u8|parquet))"
_FOLD_TABLE = r"\d+\.parquet"

# Each folder that stages own, and the names of the files that they write in it.
STAGE_FILES = {
    layout.MODEL: rf"{_NETWORK}|person_transform\.safetensors",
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
    layout.WORK / "ablation": _NETWORK,
    layout.WORK / "predict": rf"{_FOLD_TABLE}|pretrain\.parquet|(ablation|test_on)/.*",
    layout.WORK / "calibrate": _FOLD_TABLE,
    layout.WORK / "transform": _FOLD_TABLE,
    layout.WORK / "train_pt": r"\d+\.safetensors",
    layout.WORK / "logs": r".*\.log|stage_times\.txt",
}
_NOBODYS = r"(.*/)?(\..*\.partial|\.DS_Store|\.gitignore)"  # of a killed write, a desktop and DVC


def rescue_user_files(workspace: Path) -> None:
    """Move each file that no stage wrote to the same place under `rescued/`, and say so."""
    for folder, pattern in STAGE_FILES.items():
        for path in sorted((workspace / folder).rglob("*")):
            name = path.relative_to(workspace / folder).as_posix()
            is_file = path.is_symlink() or not path.is_dir()
            if is_file and not re.fullmatch(f"{pattern}|{_NOBODYS}", name):
                place = _unused(workspace / layout.RESCUED / folder / name)
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, place)
                say(f"Moved {path} to {place}, since runs replace {folder}.")


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())
