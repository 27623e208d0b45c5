"""Notice a change to a stage's inputs while it runs.

DVC hashes a stage's inputs after it ends, so it would file the old result under the new inputs.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dvc.dependency import ParamsDependency
from dvc.stage import Stage

from gazeline.errors import TransientError


@contextmanager
def watching_inputs(stage: Stage) -> Iterator[None]:
    """Fail if a param or a file that the stage lists changes inside the block."""
    before = _read_inputs(stage)
    yield
    after = _read_inputs(stage)
    changed = sorted(name for name in before | after if before.get(name) != after.get(name))
    if changed:
        raise TransientError(
            f"{changed[0]} changed while {stage.addressing} was running. Run it again."
        )


def _read_inputs(stage: Stage) -> dict[str, object]:
    """Return a stage's params, and the size and time of each of its files."""
    inputs: dict[str, object] = {}
    for dependency in stage.deps:
        if isinstance(dependency, ParamsDependency):
            inputs |= dependency.read_params()
            continue
        names = [dependency.fs_path]
        if dependency.isdir():
            names = stage.repo.dvcignore.find(dependency.fs, dependency.fs_path)
        for name in names:
            with suppress(FileNotFoundError):
                stat = Path(name).stat()
                inputs[dependency.fs.relpath(name)] = (stat.st_size, stat.st_mtime_ns)
    return inputs
