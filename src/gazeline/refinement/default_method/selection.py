"""Where each person's reference comes from. It never holds that person's own truth."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeVar

import numpy as np

from gazeline.refinement.cohort import cohort_doubt
from gazeline.refinement.default_method.fitting import (
    MIN_COHORT,
    assumed_reference,
    field_of,
    labelled_reference,
)
from gazeline.refinement.default_method.person_stats import (
    PersonStats,
    Viewing,
    sketch,
    true_viewing,
)
from gazeline.refinement.default_method.reference import Reference
from gazeline.refinement.field import Field
from gazeline.refinement.gaze_log import GazeLog
from gazeline.refinement.guard import TRIED_PEOPLE, transform_helps
from gazeline.refinement.transform_network import PersonTransform

T = TypeVar("T")

MAX_PEOPLE = 200  # in a reference or a cohort, by name: more would only cost time


@dataclass
class References:
    """The first that is given of `fixed`, `by_cohort`, `labelled` and the screen."""

    log: GazeLog  # the people to refine, who are the cohort
    fixed: Reference | None = None
    by_cohort: bool = False
    labelled: GazeLog | None = None
    screen: Field | None = None
    offset_only: bool = False

    def __post_init__(self) -> None:
        self._cached = cache(self._make)
        self.doubts: dict[str, None] = {}  # each that has come up, in order

    @property
    def labelled_people(self) -> list[str]:
        return list(self._truths)

    def of(
        self, person: str | None, *, online: bool, trial: tuple[PersonTransform, float] | None
    ) -> Reference | None:
        """`trial` is a transform and the gain that it must bring.

        Online, nothing is read of the person, since most of their rows are yet to come.
        """
        matters = person in self._truths or (online and person in self._cohort)
        return self._cached(person if matters else None, online, trial)

    def _make(
        self, person: str | None, online: bool, trial: tuple[PersonTransform, float] | None
    ) -> Reference | None:
        cohort = _others(self._cohort, person if online else None)
        truths, paired = _others(self._truths, person), _others(self._paired, person)
        reference = self.fixed or self._fit(list(cohort.values()), truths, paired)
        if reference is None:
            return None
        if self.labelled is self.log and reference.labelled:
            # One table is one set-up, so it takes a group without truth to cast doubt on it.
            cohort = {name: each for name, each in cohort.items() if name not in self._truths}
            cohort = cohort if len(cohort) >= MIN_COHORT else {}
        changes: dict[str, object] = {}
        if doubt := cohort_doubt(reference, list(cohort.values())):
            changes["doubt"], self.doubts[doubt] = doubt, None
        if online and not (reference.labelled or self.by_cohort):
            reference = self._fit([], truths, paired) or reference  # a stream has no cohort
        if trial and self.labelled and reference.labelled and not self.offset_only:
            tried = (self.labelled[name] for name in itertools.islice(paired, TRIED_PEOPLE))
            changes["uses_transform"] = transform_helps(reference, tried, *trial)
        return reference.model_copy(update=changes)

    def _fit(
        self, cohort: list[PersonStats], truths: dict[str, Viewing], paired: dict[str, PersonStats]
    ) -> Reference | None:
        if self.by_cohort and len(cohort) >= 2:
            field = field_of([person.seen for person in cohort], self.log.unit)
            # Every person counts equally, however long their log.
            means = field.unwrap(np.array([person.seen.mean for person in cohort]))
            field = field.model_copy(update={"mean": means.mean(0)})
        elif self.labelled and truths:
            field = field_of(list(truths.values()), self.labelled.unit)
        elif self.screen and not self.by_cohort:
            field = self.screen
        else:
            return None
        if self.screen:
            field = self.screen.model_copy(update={"mean": field.mean})
        if paired:
            return labelled_reference(field, list(paired.values()), offset_only=self.offset_only)
        return assumed_reference(field, cohort, list(truths.values()), offset_only=self.offset_only)

    @cached_property
    def _cohort(self) -> dict[str, PersonStats]:
        log = self.log
        return _first(log.people, lambda name: sketch(log[name], log.unit, with_truth=False))

    @cached_property
    def _truths(self) -> dict[str, Viewing]:
        log = self.labelled
        return _first(log.people, lambda name: true_viewing(log[name], log.unit)) if log else {}

    @cached_property
    def _paired(self) -> dict[str, PersonStats]:
        log = self.labelled
        if log is None:
            return {}
        found = _first(self._truths, lambda name: sketch(log[name], log.unit, with_truth=True))
        return {name: person for name, person in found.items() if person.errors}


def _first(names: Iterable[str], describe: Callable[[str], T | None]) -> dict[str, T]:
    found = ((name, value) for name in names if (value := describe(name)) is not None)
    return dict(itertools.islice(found, MAX_PEOPLE + 1))


def _others(people: dict[str, T], person: str | None) -> dict[str, T]:
    others = ((name, value) for name, value in people.items() if name != person)
    return dict(itertools.islice(others, MAX_PEOPLE))
