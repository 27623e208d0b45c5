"""One person's refinement, by either method, offline or online."""

from typing import Literal

import numpy as np
from pydantic import Field as Default

from gazeline.refinement import paper
from gazeline.refinement.arrays import Saved
from gazeline.refinement.calibration_rows import calibrated
from gazeline.refinement.default_method import correction as default
from gazeline.refinement.default_method.reference import Reference
from gazeline.refinement.field import Unit
from gazeline.refinement.gaze_log import Samples
from gazeline.refinement.outcome import Outcome, Reason, first_reason, unusable
from gazeline.refinement.person_transform import transformed
from gazeline.refinement.tally import RunningSums
from gazeline.refinement.transform_network import PersonTransform


class Method(Saved):
    name: Literal["default", "paper"] = "default"
    validity_sigmas: float | None = 3  # of the paper's Validity Module; None leaves it out
    min_history: int = 20  # of the default method
    min_gain: float = 0.05  # the share of its error that the transform must save, to be used


class Refiner(Saved):
    """Offline it takes all of a person's rows at once; online, any number at a time."""

    unit: Unit
    reference: Reference | None
    method: Method
    tally: RunningSums
    past: paper.Past = Default(default_factory=paper.Past)

    def refine(self, samples: Samples, transform: PersonTransform | None) -> Outcome:
        outcome = calibrated(self._label_free(samples, transform), samples, self.unit, self.tally)
        outcome.moves[np.isnan(samples.points).any(1)] = np.nan
        return outcome

    def _label_free(self, samples: Samples, transform: PersonTransform | None) -> Outcome:
        reference, sigmas, online = self.reference, self.method.validity_sigmas, self.tally.online
        if reference is None:
            hold = np.full(len(samples), Reason.NO_REFERENCE, np.uint8)
            return Outcome(np.zeros((len(samples), 2)), first_reason(*unusable(samples)), hold)
        field = reference.field
        transform = None if reference.offset_only else transform
        if self.method.name == "paper":
            if online:
                return paper.correct_online(
                    samples, field, sigmas, transform, self.tally, self.past
                )
            return paper.correct_offline(samples, field, sigmas, transform)

        outcome = default.correct(samples, reference, self.tally, self.method.min_history)
        if transform is not None and reference.uses_transform and not online:
            points = field.unwrap(samples.points)
            whole = outcome.hold == Reason.NONE
            counted = whole & (outcome.distrust == Reason.NONE) & samples.fits
            moved = transformed(points + outcome.moves, samples, counted, field, transform)
            outcome.moves[whole] = (moved - points)[whole]
        return outcome
