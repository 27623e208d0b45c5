"""Refine one person's samples, by the paper's method or the default one, offline or online."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from gazeline.refinement.calibration_rows import apply_calibration_rows
from gazeline.refinement.default_method.correction import correct
from gazeline.refinement.default_method.reference import Reference
from gazeline.refinement.field import FieldOfView
from gazeline.refinement.gaze_log import Samples, Unit, group_rows
from gazeline.refinement.outcome import Outcome, Reason, first_reason, unusable
from gazeline.refinement.person_transform import AffineEstimator, OnlineTransform, transform_offline
from gazeline.refinement.self_calibration import self_calibrate
from gazeline.refinement.state import RunningSums, Saved
from gazeline.refinement.validity import LastRow, validate_offline, validate_online


class Method(Saved):
    """A method has a name and settings, which are named and set as in a new params.yaml."""

    name: Literal["default", "paper"] = "default"
    validity_sigmas: float | None = 3  # of the paper's Validity Module; None leaves it out
    min_history: int = 20  # the default method corrects no eye with fewer trusted samples
    min_gain: float = 0.05  # it uses the transform only if that saves this share of the error


class _PaperState(LastRow):
    """The paper's method keeps this online, beside its sums: the last row, and each eye's PT."""

    transforms: dict[int, OnlineTransform] = Field(default_factory=dict)


class Refiner(Saved):
    """A refiner takes all of a person's rows at once or, online, any number at a time."""

    unit: Unit
    reference: Reference | None
    method: Method
    sums: Annotated[RunningSums, Field(alias="tally")]
    past: _PaperState = Field(default_factory=_PaperState)

    def refine(self, samples: Samples, transform: AffineEstimator | None) -> Outcome:
        """Decide each row's shift, in `unit`. With no `transform`, PT is left out."""
        outcome = self._without_labels(samples, transform)
        outcome = apply_calibration_rows(outcome, samples, self.unit, self.sums)
        outcome.shifts[np.isnan(samples.points).any(1)] = np.nan
        return outcome

    def _without_labels(self, samples: Samples, transform: AffineEstimator | None) -> Outcome:
        if self.reference is None:
            hold = np.full(len(samples), Reason.NO_REFERENCE, np.uint8)
            return Outcome(np.zeros((len(samples), 2)), first_reason(*unusable(samples)), hold)
        if self.reference.offset_only:
            transform = None
        if self.method.name == "default":
            return self._default(samples, self.reference, transform)
        if self.sums.online:
            return self._paper_online(samples, self.reference.field, transform)
        return self._paper_offline(samples, self.reference.field, transform)

    def _paper_offline(
        self, samples: Samples, field: FieldOfView, transform: AffineEstimator | None
    ) -> Outcome:
        distrust = validate_offline(samples, field, self.method.validity_sigmas)
        counted = (distrust == Reason.NONE) & samples.fits
        points = field.unwrap(samples.points)
        shifts, hold = self_calibrate(points, samples.eye, counted, field, self.sums)
        if transform is not None:
            shifts = transform_offline(points + shifts, samples, counted, field, transform) - points
        return Outcome(shifts, distrust, hold)

    def _paper_online(
        self, samples: Samples, field: FieldOfView, transform: AffineEstimator | None
    ) -> Outcome:
        distrust, points, eyes, counted = validate_online(
            samples, field, self.method.validity_sigmas, self.sums, self.past
        )
        shifts, hold = self_calibrate(points, eyes, counted, field, self.sums)
        if transform is not None:
            on_screen = field.to_screen(points + shifts)
            for rows in group_rows(eyes):
                eye = int(eyes[rows[0]])
                if eye not in self.past.transforms:
                    self.past.transforms[eye] = OnlineTransform()
                of_eye = self.past.transforms[eye]
                on_screen[rows] = of_eye.push(on_screen[rows], counted[rows], transform)
            is_held = hold != Reason.NONE
            shifts = np.where(is_held[:, None], 0, field.from_screen(on_screen) - points)
        # The first row is the last of the call before, which has been answered already.
        return Outcome(shifts[1:], distrust, hold[1:])

    def _default(
        self, samples: Samples, reference: Reference, transform: AffineEstimator | None
    ) -> Outcome:
        outcome = correct(samples, reference, self.sums, self.method.min_history)
        if transform is not None and reference.uses_transform and not self.sums.online:
            field = reference.field
            points = field.unwrap(samples.points)
            corrected = outcome.hold == Reason.NONE
            counted = corrected & (outcome.distrust == Reason.NONE) & samples.fits
            moved = transform_offline(points + outcome.shifts, samples, counted, field, transform)
            outcome.shifts[corrected] = (moved - points)[corrected]
        return outcome
