"""Whether a whole cohort is unlike its reference, as with another camera position or screen."""

from collections.abc import Sequence

import numpy as np

from gazeline.refinement.default_method.fitting import MIN_COHORT
from gazeline.refinement.default_method.person_stats import PersonStats
from gazeline.refinement.default_method.reference import Reference

_STANDARD_ERRORS = 3.5
_MEDIAN_DOUBT = np.pi / 2  # a median's variance, against a mean's
_MIN_SHIFT = 0.2  # in widths
_MIN_SPREAD_RATIO = 1.25
_MIN_SCATTER_RATIO = 1.6
_MAX_ASSUMED_SCATTER = 1.25  # in spreads


def cohort_doubt(reference: Reference, cohort: Sequence[PersonStats]) -> str:
    """What differs by more than chance and enough to matter, or nothing."""
    if not cohort:
        return ""
    count = len(cohort)
    means = reference.field.unwrap(np.array([person.strays.mean for person in cohort]))
    of_reference = 1 / reference.people if reference.people else 0
    chance = _STANDARD_ERRORS * np.sqrt(_MEDIAN_DOUBT / count + of_reference)

    # By quartiles, since a few people have biases far beyond the others'.
    scatter = np.subtract(*np.quantile(means, [0.75, 0.25], axis=0)) / 1.35
    by_chance = np.exp(2.5 * np.sqrt(1.36 / count + of_reference / 2))
    most = max(by_chance, _MIN_SCATTER_RATIO) * reference.scatter
    if not reference.people:
        most = _MAX_ASSUMED_SCATTER * reference.spread
    comparable = count >= MIN_COHORT and not reference.offset_only
    if comparable and (scatter > most).any():
        return "they seem to look at different places"

    # A shift past the scatter would add more error than taking the scatter away removes.
    most = np.maximum(max(chance, 1) * reference.scatter, _MIN_SHIFT * reference.width)
    if (np.abs(np.median(means, 0) - reference.centre) > most).any():
        return "their gaze is centred elsewhere; check the camera's position and the screen's size"

    spreads = np.log(np.median([person.spread for person in cohort], 0) / reference.spread)
    most = np.maximum(chance * reference.spread_doubt, np.log(_MIN_SPREAD_RATIO))
    if comparable and (np.abs(spreads) > most).any():
        return "their gaze spreads differently; check the units, the screen and the task"
    return ""
