"""Choose each person's reference, which never holds their own truth, and check that it suits."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from gazeline.refinement.default_method.fitting import assumed_reference, labelled_reference
from gazeline.refinement.default_method.person_stats import PersonStats, person_stats
from gazeline.refinement.default_method.reference import MIN_COHORT, Reference
from gazeline.refinement.field import TINY, FieldOfView, GazeRange, field_of, true_range, unwrap
from gazeline.refinement.gaze_log import GazeLog, Samples
from gazeline.refinement.person_transform import AffineEstimator
from gazeline.refinement.refiner import Method, Refiner
from gazeline.refinement.state import RunningSums

T = TypeVar("T")
Trial = tuple[AffineEstimator, float]  # a transform, and the share of the error that it must save

_MAX_PEOPLE = 200  # in a reference or a cohort, the first by name: more would only cost time

# When a cohort is unlike its reference
_STANDARD_ERRORS = 3.5
_MEDIAN_VARIANCE = np.pi / 2  # against a mean's
_MIN_SHIFT = 0.2  # in widths
_MIN_WITHIN_SD_RATIO = 1.25
_MIN_BETWEEN_SD_RATIO = 1.6
_MAX_ASSUMED_BETWEEN_SD = 1.25  # in within-person SDs

# On how much labelled data the transform is tried
_MIN_TRIAL_PEOPLE, _MAX_TRIAL_PEOPLE = 3, 6
_MAX_TRIAL_SAMPLES = 20_000


@dataclass
class References:
    """Make references from `of_model`, `by_cohort`, `labelled` or `screen`: the first given."""

    log: GazeLog  # the people to refine, who are the cohort
    of_model: Reference | None = None
    by_cohort: bool = False
    labelled: GazeLog | None = None
    screen: FieldOfView | None = None
    offset_only: bool = False

    def __post_init__(self) -> None:
        self._made: dict[tuple[str | None, bool, Trial | None], Reference | None] = {}
        self.cohort_mismatches: list[str] = []  # each that has come up, in order

    @property
    def labelled_people(self) -> list[str]:
        """Return the names of the people whose truth is used."""
        return list(self._truths)

    def of(self, person: str | None, *, online: bool, trial: Trial | None) -> Reference | None:
        """Return a person's reference, or None if there is nothing to make one from.

        Online, nothing is read of the person, since most of their rows are yet to come.
        """
        must_leave_out = person in self._truths or (online and person in self._cohort)
        key = (person if must_leave_out else None, online, trial)
        if key not in self._made:
            self._made[key] = self._make(*key)
        return self._made[key]

    def _make(self, person: str | None, online: bool, trial: Trial | None) -> Reference | None:
        cohort = _others(self._cohort, person if online else None)
        truths, paired = _others(self._truths, person), _others(self._paired, person)
        reference = self.of_model
        if reference is None:
            reference = self._fit(list(cohort.values()), truths, paired)
        if reference is None:
            return None

        if self.labelled is self.log and reference.labelled:
            # One table is one set-up, so only a group without truth can be unlike it.
            cohort = {name: each for name, each in cohort.items() if name not in self._truths}
            if len(cohort) < MIN_COHORT:
                cohort = {}
        changes: dict[str, object] = {}
        if mismatch := _cohort_mismatch(reference, list(cohort.values())):
            changes["cohort_mismatch"] = mismatch
            if mismatch not in self.cohort_mismatches:
                self.cohort_mismatches.append(mismatch)

        if online and not (reference.labelled or self.by_cohort):
            without_cohort = self._fit([], truths, paired)  # as a stream's is
            if without_cohort is not None:
                reference = without_cohort
        if trial and self.labelled and reference.labelled and not self.offset_only:
            people = (self.labelled[name] for name in itertools.islice(paired, _MAX_TRIAL_PEOPLE))
            changes["uses_transform"] = _transform_helps(reference, people, *trial)
        return reference.model_copy(update=changes)

    def _fit(
        self,
        cohort: list[PersonStats],
        truths: dict[str, GazeRange],
        paired: dict[str, PersonStats],
    ) -> Reference | None:
        if self.by_cohort and len(cohort) >= 2:
            field = field_of([person.range for person in cohort], self.log.unit)
            # Every person counts equally, however long their log.
            means = field.unwrap(np.array([person.range.mean for person in cohort]))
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
        """Describe the predictions of the people to refine."""
        log = self.log
        return _first(log.people, lambda name: person_stats(log[name], log.unit, with_truth=False))

    @cached_property
    def _truths(self) -> dict[str, GazeRange]:
        """Describe where the labelled people really looked."""
        log = self.labelled
        if log is None:
            return {}
        return _first(log.people, lambda name: true_range(log[name], log.unit))

    @cached_property
    def _paired(self) -> dict[str, PersonStats]:
        """Describe those labelled people who have predictions beside their truth."""
        log = self.labelled
        if log is None:
            return {}
        found = _first(
            self._truths, lambda name: person_stats(log[name], log.unit, with_truth=True)
        )
        return {name: person for name, person in found.items() if person.errors}


def _first(names: Iterable[str], describe: Callable[[str], T | None]) -> dict[str, T]:
    """Describe people until there are enough, even after one of them is left out."""
    found = {}
    for name in names:
        description = describe(name)
        if description is not None:
            found[name] = description
        if len(found) > _MAX_PEOPLE:
            break
    return found


def _others(people: dict[str, T], person: str | None) -> dict[str, T]:
    names = [name for name in people if name != person]
    return {name: people[name] for name in names[:_MAX_PEOPLE]}


def _cohort_mismatch(reference: Reference, cohort: Sequence[PersonStats]) -> str:
    """Say what differs by more than chance and by enough to matter, or return "".

    Another camera position or screen makes a whole cohort unlike its reference.
    """
    if not cohort:
        return ""
    count = len(cohort)
    means = reference.field.unwrap(np.array([person.offsets.mean for person in cohort]))
    of_reference = 1 / reference.people if reference.people else 0
    by_chance = _STANDARD_ERRORS * np.sqrt(_MEDIAN_VARIANCE / count + of_reference)
    can_compare_sds = count >= MIN_COHORT and not reference.offset_only

    # Quartiles give the SD, since a few people have biases far beyond the others'.
    lower, upper = np.quantile(means, [0.25, 0.75], axis=0)
    between_sd = (upper - lower) / 1.35
    if reference.people:
        ratio_by_chance = np.exp(2.5 * np.sqrt(1.36 / count + of_reference / 2))
        limit = max(ratio_by_chance, _MIN_BETWEEN_SD_RATIO) * reference.between_sd
    else:
        limit = _MAX_ASSUMED_BETWEEN_SD * reference.within_sd
    if can_compare_sds and (between_sd > limit).any():
        return "they seem to look at different places"

    # A shift past the between-person SD would add more error than the correction removes.
    limit = np.maximum(max(by_chance, 1) * reference.between_sd, _MIN_SHIFT * reference.width)
    if (np.abs(np.median(means, 0) - reference.centre) > limit).any():
        return "their gaze is centred elsewhere; check the camera's position and the screen's size"

    within_sd = np.median([person.within_sd for person in cohort], 0)
    limit = np.maximum(by_chance * reference.within_sd_variation, np.log(_MIN_WITHIN_SD_RATIO))
    if can_compare_sds and (np.abs(np.log(within_sd / reference.within_sd)) > limit).any():
        return "their gaze spreads differently; check the units, the screen and the task"
    return ""


def _transform_helps(
    reference: Reference, people: Iterable[Samples], transform: AffineEstimator, min_gain: float
) -> bool:
    """Return whether it saves the share `min_gain` of the error, and fails at most one person."""
    reference = reference.model_copy(update={"uses_transform": True, "cohort_mismatch": ""})
    ratios: list[float] = []
    for person in people:
        samples = person[:_MAX_TRIAL_SAMPLES]
        ratios.append(_error(samples, reference, transform) / _error(samples, reference, None))
        if sum(ratio >= 1 for ratio in ratios) > 1:
            return False
    return len(ratios) >= _MIN_TRIAL_PEOPLE and bool(np.mean(ratios) < 1 - min_gain)


def _error(samples: Samples, reference: Reference, transform: AffineEstimator | None) -> float:
    """Return the sum of a labelled person's errors after the default method."""
    unit = reference.field.unit
    refiner = Refiner(
        unit=unit, reference=reference, method=Method(), sums=RunningSums(online=False)
    )
    points = samples.points + refiner.refine(samples, transform).shifts
    errors = np.hypot(*(points - unwrap(samples.truth, points, unit)).T)
    return float(np.nansum(errors)) + TINY
