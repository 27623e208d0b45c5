"""The DVC pipeline, one stage at a time. DVC alone decides what is stale."""

import logging
import re
import shutil
import signal
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dvc.dependency import ParamsDependency
from dvc.dvcfile import ProjectFile
from dvc.exceptions import DvcException, ReproductionError
from dvc.repo import Repo, lock_repo
from dvc.stage import Stage
from dvc.stage.exceptions import StageCmdFailedError
from dvc.stage.loader import StageLoader
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from gazeline.errors import EXIT_TRANSIENT, GazelineError, ReportedError, TransientError
from gazeline.files import atomic_write
from gazeline.storage.config import layout

# DVC writes its lock file in place, so a kill or a full disk can cut it short. This is a copy.
SPARE_LOCK = Path(".dvc/tmp/dvc.lock.whole")


@contextmanager
def open_repository(workspace: Path = Path()) -> Iterator[Repo]:
    """Yield the workspace as DVC sees it. DVC's errors become gazeline's."""
    logging.getLogger("dvc").setLevel(logging.ERROR)
    # As with `dvc --wait-for-lock`, stages take turns to write and otherwise run side by side.
    with _gazeline_errors(), Repo(str(workspace), _wait_for_lock=True) as repository:
        yield repository


class Pipeline:
    """The stages, read once as `dvc repro` reads them, since `dvc.lock` is slow to read.

    Attributes:
        graph: Each stage with those that it needs, in an order in which they can run. Where the
            graph leaves a choice, the order is that of `dvc.yaml`.
    """

    def __init__(self, repository: Repo) -> None:
        from networkx import lexicographical_topological_sort  # noqa: PLC0415 (no stage needs it)

        graph, stages = repository.index.graph, repository.index.stages
        ordered = lexicographical_topological_sort(graph.reverse(), key=stages.index)
        self.graph: dict[str, list[str]] = {
            stage.addressing: [need.addressing for need in graph[stage]] for stage in ordered
        }
        self._untried = {stage.addressing: stage for stage in stages}

    def reproduce(self, name: str) -> bool:
        """Do as `reproduce_stage` does."""
        # A failed attempt leaves hashes in its stage that dvc.lock lacks, so a retry reads anew.
        if name not in self._untried:
            return reproduce_stage(name)
        stage = self._untried.pop(name)
        with _gazeline_errors(), lock_repo(stage.repo):
            return _reproduce(stage)


def is_up_to_date() -> bool:
    """Tell whether `dvc repro` would run nothing. The caller must hold the workspace's lock."""
    with crash_recovery(), open_repository() as repository, lock_repo(repository):
        repository.index.check_graph()
        return not any(stage.changed() for stage in repository.index.stages)


def reproduce_stage(name: str) -> bool:
    """Bring one stage up to date, and return False if it was already."""
    with open_repository() as repository, lock_repo(repository):
        (stage,) = repository.stage.collect(name)
        return _reproduce(stage)


def _reproduce(stage: Stage) -> bool:
    """Do what `dvc repro --single-item` does. The caller must hold DVC's lock."""
    with suppress(FileNotFoundError), atomic_write(SPARE_LOCK) as aside:
        shutil.copyfile(layout.DVC_LOCK, aside)
    try:
        with stage.repo.scm_context():
            has_run = bool(stage.reproduce())
            if has_run:
                stage.dump(update_pipeline=False)
    except Exception as error:
        raise ReproductionError(f"failed to reproduce {stage.addressing!r}") from error
    return has_run


@contextmanager
def crash_recovery() -> Iterator[None]:
    """First mend what DVC left if it was killed. The caller must hold the workspace's lock."""
    Path(".dvc/tmp/rwlock").unlink(missing_ok=True)
    if SPARE_LOCK.exists() and layout.DVC_LOCK.exists() and _lock_is_cut_short():
        SPARE_LOCK.replace(layout.DVC_LOCK)
    yield
    SPARE_LOCK.unlink(missing_ok=True)


@contextmanager
def input_reader(stage: str) -> Iterator[Callable[[], dict[str, object]]]:
    """Yield a function that reads a stage's params, and the size and time of each of its files."""
    with open_repository() as repository:
        # This loader is not given dvc.lock, which is not needed here and is slow to read.
        pipeline = ProjectFile(repository, str(Path("dvc.yaml").absolute()))
        dependencies = StageLoader(pipeline, pipeline.contents)[stage].deps

        def read_inputs() -> dict[str, object]:
            inputs: dict[str, object] = {}
            for dependency in dependencies:
                if isinstance(dependency, ParamsDependency):
                    inputs |= dependency.read_params()
                    continue
                names = [dependency.fs_path]
                if dependency.isdir():
                    names = repository.dvcignore.find(dependency.fs, dependency.fs_path)
                for name in names:
                    with suppress(FileNotFoundError):
                        stat = Path(name).stat()
                        inputs[dependency.fs.relpath(name)] = (stat.st_size, stat.st_mtime_ns)
            return inputs

        yield read_inputs


def uncommitted_outputs(workspace: Path, stage_names: Collection[str]) -> list[str]:
    """Return the outputs of the named stages that exist, but are not what `dvc.lock` records."""
    paths = []
    with open_repository(workspace) as repository:
        for stage in repository.index.stages:
            if stage.addressing.partition("@")[0] in stage_names:
                paths += [
                    out.def_path for out in stage.outs if out.exists and out.changed_checksum()
                ]
    return paths


def _lock_is_cut_short() -> bool:
    try:
        stages = YAML(typ="safe").load(layout.DVC_LOCK)["stages"]
        spare_stages = YAML(typ="safe").load(SPARE_LOCK)["stages"]
        last = list(stages.values())[-1]
        return len(stages) < len(spare_stages) or any("size" not in out for out in last["outs"])
    except YAMLError, KeyError, TypeError, IndexError, AttributeError:
        return True


@contextmanager
def _gazeline_errors() -> Iterator[None]:
    try:
        yield
    except DvcException as error:
        raise _as_gazeline_error(error) from None


def _as_gazeline_error(error: DvcException) -> GazelineError:
    """Choose the error's class by whether a retry could help, and whether it has been reported."""
    cause = error.__cause__
    if not isinstance(cause, StageCmdFailedError):
        message = f"DVC: {error}: {cause}" if cause else f"DVC: {error}"
        return TransientError(message) if isinstance(cause, OSError) else GazelineError(message)
    status = int(re.findall(r"-?\d+", str(cause))[-1])  # DVC has it only in the message
    if status == EXIT_TRANSIENT:
        return TransientError(f"{error}, through the fault above.")
    # DVC runs a stage through $SHELL, or else /bin/sh. Bash replaces itself with the stage, so a
    # signal gives a negative status. Dash waits for the stage, and exits with 128 plus the signal.
    signal_number = -status if status < 0 else status - 128
    if signal_number in set(signal.Signals) - {signal.SIGINT}:
        name = signal.Signals(signal_number).name
        return TransientError(f"{error}: {name} killed it. Is memory short?")
    return ReportedError(str(error))
