"""The DVC pipeline, stage by stage. DVC alone decides what is stale."""

import logging
import re
import signal
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from dvc.dvcfile import ProjectFile
from dvc.exceptions import DvcException, ReproductionError
from dvc.lock import LockBase
from dvc.repo import Repo, lock_repo
from dvc.stage import PipelineStage, Stage
from dvc.stage.exceptions import StageCmdFailedError
from dvc.stage.loader import StageLoader

from gazeline.errors import EXIT_TRANSIENT, GazelineError, ReportedError, TransientError
from gazeline.orchestration.dvc_lock_file import LockFile
from gazeline.orchestration.stage_inputs import watching_inputs
from gazeline.orchestration.stage_process import INPUTS_ARE_WATCHED
from gazeline.progress import say
from gazeline.storage.config import layout

_OUR_COMMAND = "python3 stages/"  # how dvc.yaml starts each of gazeline's own stages


@contextmanager
def open_repository(workspace: Path = Path()) -> Iterator[Repo]:
    """Yield the workspace as DVC sees it. DVC's errors become gazeline's."""
    logging.getLogger("dvc").setLevel(logging.ERROR)
    # As with `dvc --wait-for-lock`, stages take turns to write and otherwise run side by side.
    with _gazeline_errors(), Repo(str(workspace), _wait_for_lock=True) as repository:
        yield repository


class _TakingTurns:
    """DVC's lock, for several threads. DVC lets go of it while a stage's command runs."""

    def __init__(self, file_lock: LockBase) -> None:
        self._file_lock, self._turn = file_lock, threading.Lock()

    @property
    def is_locked(self) -> bool:
        return bool(self._file_lock.is_locked)

    def lock(self) -> None:
        self._turn.acquire()
        try:
            self._file_lock.lock()
        except BaseException:
            self._turn.release()
            raise

    def unlock(self) -> None:
        self._file_lock.unlock()
        self._turn.release()

    def __enter__(self) -> None:
        self.lock()

    def __exit__(self, *_: object) -> None:
        self.unlock()


class Pipeline:
    """The stages, read once as `dvc repro` reads them, since `dvc.lock` is slow to read.

    Several threads may each reproduce a stage at the same time.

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
        self._repository = repository
        self._lock_file = LockFile(Path(repository.root_dir, layout.DVC_LOCK))
        repository.lock = _TakingTurns(repository.lock)

    def reproduce(self, name: str) -> None:
        """Do what `dvc repro --single-item` does, and say the stage's name."""
        with _gazeline_errors(), self._turn():
            # A failed attempt leaves hashes in its stage that dvc.lock lacks, so a retry rereads.
            stage = self._untried.pop(name, None) or self._repository.stage.get_target(name)
            try:
                if not stage.changed():
                    say(f"{name}\n  up to date")  # at once, so that no other stage comes between
                    return
                say(name)
                with self._repository.scm_context():
                    _run(stage)
                    self._record(stage)
            except TransientError as error:
                say(f"  {error}")  # a retry would otherwise come without a reason
                raise
            except Exception as error:
                raise ReproductionError(f"failed to reproduce {name!r}") from error

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Do as DVC's `lock_repo` does, which would take a second thread for a nested call."""
        with self._repository.lock:
            self._repository._reset()
            try:
                yield
            finally:
                self._repository._reset()  # which closes this thread's database connections

    def _record(self, stage: Stage) -> None:
        if isinstance(stage, PipelineStage) and stage.path_in_repo == "dvc.yaml":
            self._lock_file.record(stage)
            self._repository.scm_context.track_file(str(layout.DVC_LOCK))
        else:  # a user's own, in another file
            stage.dump(update_pipeline=False)


def _run(stage: Stage) -> None:
    """Run a stale stage, or take its outputs from DVC's run cache."""
    if not str(stage.cmd).startswith(_OUR_COMMAND):
        stage.reproduce()
        return
    # The stage would otherwise watch its own inputs, for which it must import DVC.
    with watching_inputs(stage):
        stage.reproduce(no_commit=True, run_env={INPUTS_ARE_WATCHED: "1"})
    # DVC's own rule, since the run cache would keep a copy even of an uncached output.
    if all(out.use_cache for out in stage.outs):
        stage.repo.stage_cache.save(stage)
    stage.commit()


def is_up_to_date() -> bool:
    """Tell whether `dvc repro` would run nothing. The caller must hold the workspace's lock."""
    drop_stale_claims()
    with open_repository() as repository, lock_repo(repository):
        repository.index.check_graph()
        return not any(stage.changed() for stage in repository.index.stages)


def reproduce_stage(name: str) -> None:
    """Bring one stage up to date, in a process that has not read the pipeline."""
    with open_repository() as repository:
        Pipeline(repository).reproduce(name)


def drop_stale_claims() -> None:
    """Free the paths that a killed DVC had claimed. The caller must hold the workspace's lock."""
    Path(".dvc/tmp/rwlock").unlink(missing_ok=True)


@contextmanager
def unchanged_inputs(name: str) -> Iterator[None]:
    """Fail if a param or a file that the stage of this name lists changes inside the block."""
    with open_repository() as repository:
        # This loader is not given dvc.lock, which is not needed here and is slow to read.
        pipeline = ProjectFile(repository, str(Path("dvc.yaml").absolute()))
        with watching_inputs(StageLoader(pipeline, pipeline.contents)[name]):
            yield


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
