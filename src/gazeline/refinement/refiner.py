"""Refine one person's samples, by the paper's method or the default one, offline or online."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from gazeline.refinement.default_method.correction import correct, distrust
from gazeline.refinement.default_method.reference import Reference
from gazeline.refinement.field import FieldOfView
from gazeline.refinement.gaze_log import Samples, Unit, group_rows
from gazeline.refinement.outcome import Outcome, Reason
from gazeline.refinement.person_transform import AffineEstimator, OnlineTransform, transform_offline
from gazeline.refinement.self_calibration import self_calibrate
from gazeline.refinement.state import RunningSums, Saved
from gazeline.refinement.target_rows import Visits, apply_calibration_rows, correct_by_common_point
from gazeline.refinement.validity import LastRow, validate_offline, validate_online


class Method(Saved):
    """A method has a name and settings, which are named and set as in a new params.yaml."""

    name: Literal["default", "paper"] = "default"
    validity_sigmas: float | None = 3  # of the paper's Validity Module; None leaves it out
    min_history: int = 20  # the default method corrects no eye with fewer trusted samples
    min_gain: float = 0.05  # it uses a given transform only if that saves this share of the error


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
    calibration: Visits = Field(default_factory=Visits)
    common_point: Visits = Field(default_factory=Visits)  # of `--fit-on`

    def refine(self, samples: Samples, transform: AffineEstimator | None) -> Outcome:
        """Decide each row's shift, in `unit`. With no `transform`, PT is left out."""
        outcome = self._without_labels(samples, transform)
        outcome.shifts[samples.has_profile] = 0
        outcome.hold[samples.has_profile] = Reason.PROFILE
        apply_calibration_rows(
            outcome, samples, self.unit, self.calibration, online=self.sums.online
        )
        outcome.shifts[np.isnan(samples.points).any(1)] = np.nan
        return outcome

    def _without_labels(self, samples: Samples, transform: AffineEstimator | None) -> Outcome:
        reference, online = self.reference, self.sums.online
        if reference is None:
            hold = np.full(len(samples), Reason.NO_REFERENCE, np.uint8)
            return Outcome(np.zeros((len(samples), 2)), distrust(samples, None), hold)
        fits_on = reference.noise_ratio is not None
        if self.method.name == "paper":
            paper = self._paper_online if online else self._paper_offline
            return paper(samples, reference.field, None if fits_on else transform)
        if fits_on:
            return correct_by_common_point(samples, reference, self.common_point, online=online)
        outcome = correct(samples, reference, self.sums, self.method.min_history)
        if transform is not None and not online:
            _add_linear_part(outcome, samples, reference.field, transform)
        return outcome

    def _paper_offline(
        self, samples: Samples, field: FieldOfView, transform: AffineEstimator | None
    ) -> Outcome:
        reasons = validate_offline(samples, field, self.method.validity_sigmas)
        counted = (reasons == Reason.NONE) & samples.fits
        points = field.unwrap(samples.points)
        shifts, hold = self_calibrate(points, samples.eye, counted, field, self.sums)
        if transform is not None:
            shifts = transform_offline(points + shifts, samples, counted, field, transform) - points
        return Outcome(shifts, reasons, hold)

    def _paper_online(
        self, samples: Samples, field: FieldOfView, transform: AffineEstimator | None
    ) -> Outcome:
        reasons, points, eyes, counted = validate_online(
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
        return Outcome(shifts[1:], reasons, hold[1:])


def _add_linear_part(
    outcome: Outcome, samples: Samples, field: FieldOfView, transform: AffineEstimator
) -> None:
    """Add PT without its translation, which centres a history's outline and so spoils its mean."""
    points = field.unwrap(samples.points) + outcome.shifts
    corrected = outcome.hold == Reason.NONE
    counted = corrected & (outcome.distrust == Reason.NONE) & samples.fits
    moves = transform_offline(points, samples, counted, field, transform) - points
    for rows in group_rows(samples.eye):
        if counted[rows].any():
            moves[rows] -= moves[rows[counted[rows]]].mean(0)
    outcome.shifts[corrected] += moves[corrected]
