"""The DVC pipeline, one stage at a time. DVC alone decides what is stale."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.stage.exceptions import StageCmdFailedError
from networkx import lexicographical_topological_sort

from gazeline.errors import GazelineError, ReportedError


def stage_names() -> list[str]:
    """Every stage after those that it needs, and otherwise in the order of `dvc.yaml`."""
    with _repository() as repository:
        graph, stages = repository.index.graph, repository.index.stages
        ordered = lexicographical_topological_sort(graph.reverse(), key=stages.index)
        return [stage.addressing for stage in ordered]


def reproduce(stage: str) -> bool:
    """Bring one stage up to date. False means that it was already."""
    with _repository() as repository:
        return bool(repository.reproduce(stage, single_item=True))


@contextmanager
def _repository() -> Iterator[Repo]:
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        with Repo() as repository:
            yield repository
    except DvcException as error:
        # A stage that fails says why, unless a signal killed it.
        killed = "exited with -" in str(error.__cause__)
        if isinstance(error.__cause__, StageCmdFailedError) and not killed:
            raise ReportedError(str(error)) from None
        cause = f": {error.__cause__}" if error.__cause__ else ""
        raise GazelineError(f"DVC: {error}{cause}") from None
