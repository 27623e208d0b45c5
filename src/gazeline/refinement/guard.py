"""The default method uses the person transform only where labelled people show that it helps."""

from collections.abc import Iterable

import numpy as np

from gazeline.refinement.default_method.reference import Reference
from gazeline.refinement.field import TINY, unwrap
from gazeline.refinement.gaze_log import Samples
from gazeline.refinement.refiner import Method, Refiner
from gazeline.refinement.tally import RunningSums
from gazeline.refinement.transform_network import PersonTransform

TRIED_PEOPLE = 6

_MIN_PEOPLE = 3
_MAX_SAMPLES = 20_000


def transform_helps(
    reference: Reference, people: Iterable[Samples], transform: PersonTransform, min_gain: float
) -> bool:
    """Whether it lowers their mean error by the share `min_gain`, and raises hardly anyone's."""
    trying = reference.model_copy(update={"uses_transform": True, "doubt": ""})
    ratios: list[float] = []
    for samples in (person[:_MAX_SAMPLES] for person in people):
        ratios.append(_error(samples, trying, transform) / _error(samples, trying, None))
        if np.sum(np.array(ratios) >= 1) > 1:
            return False
    return len(ratios) >= _MIN_PEOPLE and bool(np.mean(ratios) < 1 - min_gain)


def _error(samples: Samples, reference: Reference, transform: PersonTransform | None) -> float:
    unit = reference.field.unit
    refiner = Refiner(
        unit=unit, reference=reference, method=Method(), tally=RunningSums(online=False)
    )
    points = samples.points + refiner.refine(samples, transform).moves
    errors = np.hypot(*(points - unwrap(samples.truth, points, unit)).T)
    return float(np.nansum(errors)) + TINY
