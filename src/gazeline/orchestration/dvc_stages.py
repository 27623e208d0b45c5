"""The DVC pipeline, one stage at a time. DVC alone decides what is stale."""

import logging
import re
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.stage.exceptions import StageCmdFailedError
from networkx import lexicographical_topological_sort
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from gazeline.errors import EXIT_TRANSIENT, GazelineError, ReportedError, TransientError
from gazeline.files import atomic_write
from gazeline.storage import layout

SPARE_LOCK = Path(".dvc/tmp/dvc.lock.whole")


def stage_needs() -> dict[str, list[str]]:
    """Each stage, after those that it needs and otherwise in the order of `dvc.yaml`, with them."""
    with open_repository() as repository:
        graph, stages = repository.index.graph, repository.index.stages
        ordered = lexicographical_topological_sort(graph.reverse(), key=stages.index)
        return {stage.addressing: [need.addressing for need in graph[stage]] for stage in ordered}


def reproduce(stage: str) -> bool:
    """Bring one stage up to date. False means that it was already."""
    with open_repository() as repository:
        with repository.lock, suppress(FileNotFoundError), atomic_write(SPARE_LOCK) as aside:
            shutil.copyfile(layout.DVC_LOCK, aside)
        return bool(repository.reproduce(stage, single_item=True))


@contextmanager
def recovering() -> Iterator[None]:
    """Mend what DVC leaves if it is killed. The caller holds the workspace."""
    Path(".dvc/tmp/rwlock").unlink(missing_ok=True)
    # DVC writes its lock file in place, and a kill or a full disk can cut it short.
    if SPARE_LOCK.exists() and layout.DVC_LOCK.exists() and _is_cut_short():
        SPARE_LOCK.replace(layout.DVC_LOCK)
    yield
    SPARE_LOCK.unlink(missing_ok=True)


def uncommitted_outputs(workspace: Path, names: tuple[str, ...]) -> list[str]:
    """The outputs of the named stages that exist, but are not what `dvc.lock` records."""
    with open_repository(workspace) as repository:
        return [
            output.def_path
            for stage in repository.index.stages
            if stage.addressing.partition("@")[0] in names
            for output in stage.outs
            if output.exists and output.changed_checksum()
        ]


def _is_cut_short() -> bool:
    try:
        lock, spare = (
            YAML(typ="safe").load(path)["stages"] for path in (layout.DVC_LOCK, SPARE_LOCK)
        )
        last = list(lock.values())[-1]
        return len(lock) < len(spare) or any("size" not in out for out in last["outs"])
    except (YAMLError, KeyError, TypeError, IndexError, AttributeError):
        return True


@contextmanager
def open_repository(workspace: Path = Path()) -> Iterator[Repo]:
    """Yield the workspace as DVC sees it. DVC's errors become gazeline's."""
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        # As `dvc --wait-for-lock`: parallel stages take turns to write, and run side by side.
        with Repo(str(workspace), _wait_for_lock=True) as repository:
            yield repository
    except DvcException as error:
        raise _explained(error) from None


def _explained(error: DvcException) -> GazelineError:
    cause = error.__cause__
    if not isinstance(cause, StageCmdFailedError):
        kind = TransientError if isinstance(cause, OSError) else GazelineError
        return kind(f"DVC: {error}{f': {cause}' if cause else ''}")
    status = int(re.findall(r"-?\d+", str(cause))[-1])
    if status == EXIT_TRANSIENT:
        return TransientError(f"{error}, through the fault above.")
    if status < 0 and status != -signal.SIGINT:
        return TransientError(
            f"{error}: {signal.Signals(-status).name} killed it. Is memory short?"
        )
    return ReportedError(str(error))
