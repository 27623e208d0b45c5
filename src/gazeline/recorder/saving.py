"""Save a recording whole or not at all, and never in place of another."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.media.recordings import targets_path
from gazeline.media.targets import read_targets
from gazeline.media.video import video_frames
from gazeline.storage.outputs import check_outside_stage_outputs


@contextmanager
def prepared_folder(video: Path, needed_bytes: int) -> Iterator[None]:
    """Make a video's folder, and refuse one that could not take it, before anyone sits for it.

    The folder is removed again if it stays empty.
    """
    check_outside_stage_outputs(video)
    folder = video.parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise GazelineError(f"Nothing can be saved in {folder}: {error.strerror}.") from None
    try:
        free_bytes = shutil.disk_usage(folder).free
        if free_bytes < needed_bytes:
            raise GazelineError(
                f"The recording needs about {needed_bytes / 1e6:.0f} MB in {folder}, and "
                f"{free_bytes / 1e6:.0f} MB is free. Make room, or choose another folder."
            )
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()


def save_recording(wanted: Path, video: bytes, targets: bytes) -> Path:
    """Save a video at `wanted` or, if that is taken, under a numbered name, which is returned.

    Raises:
        GazelineError: The video or the targets cannot be read.
        OSError: They cannot be written. Nothing is then left of them.
    """
    wanted.parent.mkdir(parents=True, exist_ok=True)
    # A killed process leaves this folder behind. It shows a face, so it is not hidden.
    with tempfile.TemporaryDirectory(".partial", f"{wanted.stem}.", wanted.parent) as scratch:
        new_video, new_targets = Path(scratch, "video"), Path(scratch, "targets.csv")
        _write_to_disk(new_video, video)
        _write_to_disk(new_targets, targets)
        read_targets(new_targets)
        with closing(video_frames(new_video)) as frames:
            next(frames)

        for number in itertools.count(1):
            path = wanted if number == 1 else wanted.with_stem(f"{wanted.stem}-{number}")
            if not _is_taken(path):
                with suppress(FileExistsError):  # another process has just taken it
                    _move_to_new_names({new_targets: targets_path(path), new_video: path})
                    break
    return path


def _write_to_disk(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # a network share may report a full disk only here


def _is_taken(video: Path) -> bool:
    """Return whether this session has a video or targets, in any format or letter case."""
    stems = {video.stem.casefold(), targets_path(video).stem.casefold()}
    return any(path.stem.casefold() in stems for path in video.parent.iterdir())


def _move_to_new_names(destinations: dict[Path, Path]) -> None:
    """Move all of the files or none. Raise FileExistsError if a destination exists."""
    with ExitStack() as undo:
        for destination in destinations.values():
            destination.touch(exist_ok=False)  # a move alone would replace an existing file
            undo.callback(destination.unlink)
        for source, destination in destinations.items():
            source.replace(destination)
        undo.pop_all()
