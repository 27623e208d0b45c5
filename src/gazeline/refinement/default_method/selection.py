"""Choose each person's reference, which never holds their own truth, and check that it suits."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method import fitting
from gazeline.refinement.default_method.fitting import People
from gazeline.refinement.default_method.person_stats import PersonStats, person_stats, truth_stats
from gazeline.refinement.default_method.reference import MIN_PEOPLE, ZEROS, Level, Reference, shrunk
from gazeline.refinement.field import ALL_DIRECTIONS, FieldOfView, GazeRange, field_of, true_range
from gazeline.refinement.gaze_log import GazeLog

# Each person is left out of a reference of their own. That takes time with the square of their
# number, so more people than this are left out in groups.
_MAX_PEOPLE_LEFT_OUT_ALONE = 200
_GROUPS = 20

# When a cohort is unlike its reference
_MISMATCH_STANDARD_ERRORS = 3.5
_MIN_SHIFT = 0.2  # in within-person SDs
_MIN_WITHIN_SD_RATIO = 1.25
_MIN_BETWEEN_SD_RATIO = 1.6
_MIN_DISTANCE_RATIO = 3
_MIN_SCREEN_VARIATION = 0.05
_MIN_PEOPLE_TO_SHOW_LIKENESS = 5

_DIFFERENT_PLACES = "they seem to look at different places"


@dataclass
class References:
    """Make references from `of_model`, `by_cohort`, `labelled` or `screen`: the first given."""

    log: GazeLog  # the people to refine, who are the cohort
    of_model: Reference | None = None
    by_cohort: bool = False
    labelled: GazeLog | None = None
    screen: FieldOfView | None = None
    fits_on: bool = False  # whether only rows in which everyone looked alike are fitted on

    def __post_init__(self) -> None:
        self._made: dict[tuple[int | None, bool, bool], Reference | None] = {}
        self.cohort_mismatches: list[str] = []  # each that has come up, in order
        self.is_models_setup = False  # whether the cohort was found to be like a model's people

    @property
    def labelled_people(self) -> Collection[str]:
        """Return the names of the people whose truth is used."""
        return self._true_ranges.keys()

    def of(self, person: str | None, *, online: bool, for_paper: bool = False) -> Reference | None:
        """Return a person's reference, or None if there is nothing to make one from.

        Online, nothing is read of the person, since most of their rows are yet to come. The
        paper's method needs only the reference's field.
        """
        group = self._groups.get(person) if online or person in self._true_ranges else None
        key = (group, online, for_paper)
        if key not in self._made:
            self._made[key] = self._make(*key)
        return self._made[key]

    def paired_people(self, person: str | None) -> list[str]:
        """Return those in a person's reference who have predictions beside their truth."""
        group = self._groups.get(person) if person in self._true_ranges else None
        return [name for name, one in self._without(group, self._labelled).items() if one.biases]

    def _make(self, group: int | None, online: bool, for_paper: bool) -> Reference | None:
        if for_paper and self.of_model:
            return self.of_model
        cohort: dict[str, PersonStats] = {}
        if self.by_cohort or not for_paper:
            cohort = self._without(group if online else None, self._cohort)
        field = self._field(group, list(cohort.values()))
        if field is None:
            return None
        if for_paper:
            reference = fitting.bare_reference(field)
            return reference.model_copy(update={"noise_ratio": ZEROS if self.fits_on else None})

        labelled = self._without(group, self._labelled)
        if self.labelled is self.log and labelled and not self.fits_on:
            # One table is one set-up, so only a group without truth can be unlike it.
            cohort = {name: one for name, one in cohort.items() if name not in self._labelled}
            if len(cohort) < MIN_PEOPLE:
                cohort = {}
        reference, mismatch = self._fit(field, list(labelled.values()), list(cohort.values()))
        if mismatch and mismatch not in self.cohort_mismatches:
            self.cohort_mismatches.append(mismatch)
        changes = {"cohort_mismatch": mismatch, "on_screen": self.screen is not None}
        return reference.model_copy(update=changes)

    def _field(self, group: int | None, cohort: People) -> FieldOfView | None:
        true_ranges = list(self._without(group, self._true_ranges).values())
        if self.of_model:
            return self.of_model.field
        if self.by_cohort:
            field = _cohorts_field(self.log, cohort) if len(cohort) >= 2 else None
        elif self.labelled and true_ranges:
            field = field_of(true_ranges, self.labelled.unit)
        else:
            field = self.screen
        if field and self.screen:
            return self.screen.model_copy(update={"mean": field.mean})
        return field

    def _fit(self, field: FieldOfView, labelled: People, cohort: People) -> tuple[Reference, str]:
        """Return the reference, and how the cohort is unlike it."""
        paired = [person for person in labelled if person.biases]
        truths = [person for person in labelled if not person.biases]
        if self.of_model:
            return self._from_model(self.of_model, cohort)
        if self.fits_on:
            return fitting.fit_on_reference(field, cohort if cohort else paired), ""
        if not paired and len(truths) < MIN_PEOPLE:
            reference = fitting.cohort_reference(field, cohort, centre_is_given=not self.by_cohort)
            return reference, _unlike_each_other(reference, cohort)
        of_labels = fitting.labelled_reference(field, paired, truths)
        reference = fitting.with_cohort(of_labels, paired, cohort)
        if paired:
            return reference, _unlike_reference(of_labels, cohort)
        return reference, _unlike_each_other(reference, cohort) or _elsewhere(reference, cohort)

    def _from_model(self, model: Reference, cohort: People) -> tuple[Reference, str]:
        """Use all of a model's reference only if the cohort shows that its set-up is the same.

        Otherwise it tells how large the model's biases are, and not where anyone looks.
        """
        if len(cohort) < MIN_PEOPLE:
            known = {"sigma": model.sigma, "within_sd": model.within_sd}
            return fitting.bare_reference(ALL_DIRECTIONS).model_copy(update=known), ""
        field = _cohorts_field(self.log, cohort)
        centre, variance, count = fitting.cohort_moments(field, cohort)
        if len(cohort) >= _MIN_PEOPLE_TO_SHOW_LIKENESS and not _unlike_reference(model, cohort):
            self.is_models_setup = True
            shift = shrunk(model.field.unwrap(centre) - model.centre, variance / count)
            return model.model_copy(update={"centre": model.centre + shift}), ""

        reference = fitting.cohort_reference(field, cohort, centre_is_given=False)
        models_bias = ZEROS if model.person.bias_variance is None else model.person.bias_variance
        bias_variance = np.minimum(models_bias, variance)
        habit_variance = np.maximum(variance - bias_variance, fitting.large_habit(reference))
        person = Level(bias_variance=bias_variance, habit_variance=habit_variance)
        reference = reference.model_copy(update={"person": person, "sigma": model.sigma})
        return reference, _unlike_each_other(reference, cohort)

    def _without[T](self, group: int | None, people: Mapping[str, T]) -> dict[str, T]:
        return {name: one for name, one in people.items() if self._groups[name] != group}

    @cached_property
    def _groups(self) -> dict[str | None, int]:
        """Deal people into groups in the order of the tables, so that their names do not matter."""
        logs = [self.log] if self.labelled is None else [self.labelled, self.log]
        names = dict.fromkeys(name for log in logs for name in log.people_in_order)
        count = len(names) if len(names) <= _MAX_PEOPLE_LEFT_OUT_ALONE else _GROUPS
        return {name: number % count for number, name in enumerate(names)}

    @cached_property
    def _cohort(self) -> dict[str, PersonStats]:
        """Describe the predictions of the people to refine."""
        log = self.log
        return _known({name: person_stats(log[name], log.unit) for name in log.people_in_order})

    @cached_property
    def _true_ranges(self) -> dict[str, GazeRange]:
        """Describe where the labelled people really looked."""
        log = self.labelled
        if log is None:
            return {}
        return _known({name: true_range(log[name], log.unit) for name in log.people_in_order})

    @cached_property
    def _labelled(self) -> dict[str, PersonStats]:
        """Describe the labelled people's predictions and errors or, without any, their truth."""
        log = self.labelled
        if log is None:
            return {}
        people = {}
        for name in self._true_ranges:
            stats = self._cohort.get(name) if log is self.log else person_stats(log[name], log.unit)
            people[name] = stats if stats and stats.biases else truth_stats(log[name], log.unit)
        return _known(people)


def _known[T](descriptions: Mapping[str, T | None]) -> dict[str, T]:
    return {name: one for name, one in descriptions.items() if one is not None}


def _cohorts_field(log: GazeLog, cohort: People) -> FieldOfView:
    """Return the range of a cohort's predictions. Every person counts equally in its mean."""
    field = field_of([person.range for person in cohort], log.unit)
    means = field.unwrap(np.array([person.range.mean for person in cohort]))
    return field.model_copy(update={"mean": means.mean(0)})


def _unlike_each_other(reference: Reference, cohort: People) -> str:
    """Say why the people of a cohort cannot be compared with each other, or return ""."""
    if len(cohort) < MIN_PEOPLE:
        return ""
    means = reference.field.unwrap(np.vstack([person.offsets.person for person in cohort]))
    sds = np.array([person.within_sd for person in cohort])
    if reference.field.unit == "px" and (means > 0).all():
        # On a larger screen, a person's mean and SD are larger by the same factor.
        log_means, log_sds = np.log(means), np.log(sds)
        variation = log_means.std(0)
        is_explained = (log_means - log_sds).std(0) < variation / 2
        if (variation > _MIN_SCREEN_VARIATION).all() and is_explained.any():
            return (
                "they seem to have screens of different sizes; give each one's in the columns "
                "screen_width_px and screen_height_px"
            )
    if (means.std(0) > reference.within_sd).any():
        return _DIFFERENT_PLACES

    # If many keep to one side, the narrower half of the cohort lies further out than the wider.
    narrow, wide = np.array_split(np.take_along_axis(means, sds.argsort(0), 0), 2)
    centre = np.median(wide, 0)
    of_narrow, of_wide = (np.median(np.abs(half - centre), 0) for half in (narrow, wide))
    limit = np.maximum(_MIN_DISTANCE_RATIO * of_wide, reference.within_sd / 2)
    return _DIFFERENT_PLACES if (of_narrow > limit).any() else ""


def _elsewhere(reference: Reference, cohort: People) -> str:
    """Say if a cohort is centred elsewhere than its reference, as with another camera."""
    if not cohort:
        return ""
    means = reference.field.unwrap(np.vstack([person.offsets.person for person in cohort]))
    # A shift past the between-person SD would add more error than the correction removes.
    limit = max(_by_chance(reference, cohort), 1) * _between_sd(reference, cohort)
    limit = np.maximum(limit, _MIN_SHIFT * reference.within_sd)
    if (np.abs(np.median(means, 0) - reference.centre) > limit).any():
        return "their gaze is centred elsewhere; check the camera's position and the screen's size"
    return ""


def _unlike_reference(reference: Reference, cohort: People) -> str:
    """Say what differs by more than chance and by enough to matter, or return ""."""
    if len(cohort) < MIN_PEOPLE:
        return _elsewhere(reference, cohort)
    seen, by_chance = fitting.bare_reference(reference.field, cohort), _by_chance(reference, cohort)
    # Variation is itself estimated from these people. This is Student's t over z, to first order.
    by_chance *= 1 + (_MISMATCH_STANDARD_ERRORS**2 + 1) / (4 * (reference.people + len(cohort)))
    limit = max(np.exp(by_chance / 2), _MIN_BETWEEN_SD_RATIO)
    if (seen.between_sd > limit * reference.between_sd).any():
        return _DIFFERENT_PLACES
    # A few people may happen to be alike, so the group that varies more says what chance can do.
    variation = np.maximum(reference.log_sd_variation, seen.log_sd_variation)
    log_limit = np.maximum(by_chance * variation, np.log(_MIN_WITHIN_SD_RATIO))
    if (np.abs(np.log(seen.within_sd / reference.within_sd)) > log_limit).any():
        return "their gaze spreads differently; check the units, the screen and the task"
    return _elsewhere(reference, cohort)


def _between_sd(reference: Reference, cohort: People) -> Floats:
    """Return the larger of the two groups' SDs, since a few people may happen to be alike."""
    if len(cohort) < MIN_PEOPLE:
        return reference.between_sd
    seen = fitting.bare_reference(reference.field, cohort)
    return np.maximum(reference.between_sd, seen.between_sd)


def _by_chance(reference: Reference, cohort: People) -> float:
    """Return how far a cohort's median may lie from its reference's, in SDs between people."""
    variance = np.pi / 2 / len(cohort) + 1 / reference.people
    return _MISMATCH_STANDARD_ERRORS * float(np.sqrt(variance))
