"""Correct a person from rows at known targets: calibration rows, or those of `--fit-on`.

An unbroken run of such rows at one target is a *visit*. It is one observation, its median.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from gazeline.geometry.angles import Floats
from gazeline.refinement.default_method.correction import distrust, is_far
from gazeline.refinement.default_method.reference import Reference, shrunk
from gazeline.refinement.field import unwrap
from gazeline.refinement.gaze_log import Codes, Samples, Unit, group_rows
from gazeline.refinement.outcome import Outcome, Reason, first_reason
from gazeline.refinement.robust_fit import RobustFit, robust_fit
from gazeline.refinement.state import Array, Saved

# A row or a visit is five numbers.
_SESSION, _TARGET, _POINT = 0, slice(1, 3), slice(3, 5)
_KEY = slice(0, 3)  # which the rows of a visit share

# Online only the latest are kept, so that memory is constant.
_MAX_VISITS, _MAX_ROWS_OF_VISIT = 200, 500


@dataclass(frozen=True)
class _Fit:
    """This is the robust fit to some visits. Every yaw is unwrapped about the first target."""

    visits: Floats
    unit: Unit

    def unwrap(self, points: Floats) -> Floats:
        return unwrap(points, self.visits[0, _TARGET], self.unit)

    @cached_property
    def line(self) -> RobustFit:
        return robust_fit(self.unwrap(self.visits[:, _POINT]), self.unwrap(self.visits[:, _TARGET]))

    @cached_property
    def count(self) -> int:
        return int((~self.line.left_out).sum())

    @cached_property
    def mean_shift(self) -> Floats:
        kept = self.visits[~self.line.left_out]
        return np.asarray((self.unwrap(kept[:, _TARGET]) - self.unwrap(kept[:, _POINT])).mean(0))


class Visits(Saved):
    """These are one person's visits so far, by eye."""

    ended: dict[int, Array] = Field(default_factory=dict)
    under_way: dict[int, Array] = Field(default_factory=dict)  # the rows of the latest, online

    @cached_property
    def _fits(self) -> dict[tuple[int, int], _Fit]:
        """Keep the fit of each eye and session until another visit ends."""
        return {}

    def missed_targets(self) -> list[tuple[float, float]]:
        """Return the targets that the latest fits left out."""
        missed = [fit.visits[fit.line.left_out, _TARGET].tolist() for fit in self._fits.values()]
        return list(dict.fromkeys((x, y) for targets in missed for x, y in targets))

    def fits_for(
        self, samples: Samples, targets: Floats, distrusted: Codes, unit: Unit, *, online: bool
    ) -> list[tuple[Codes, _Fit]]:
        """Add the visits among some rows, and return groups of the rows with the fit for each.

        `targets` is (N, 2), and NaN in other rows. Online, a visit counts once it has ended. A
        session is fitted on its own visits, or else on all of that eye's.
        """
        trusted = distrusted == Reason.NONE
        if not (self.ended or self.under_way or np.isfinite(targets[:, 0]).any()):
            return []
        values = np.column_stack([samples.session, targets, unwrap(samples.points, targets, unit)])
        groups = []
        for rows in group_rows(samples.eye):
            eye, trusted_rows = int(samples.eye[rows[0]]), rows[trusted[rows]]
            keys = np.nan_to_num(values[trusted_rows, _KEY], nan=np.inf)
            runs = np.split(trusted_rows, np.flatnonzero((keys[1:] != keys[:-1]).any(1)) + 1)
            if not online:
                visits = [np.median(values[run], 0) for run in runs if _is_visit(values[run[:1]])]
                self._add(eye, visits)
                groups += self._by_session(eye, rows, samples.session, unit)
                continue
            # Each run's fit also serves the untrusted rows that follow it.
            starts = np.searchsorted(rows, [run[0] for run in runs if len(run) > 0])
            for run, served in zip([trusted_rows[:0], *runs], np.split(rows, starts), strict=False):
                self._continue(eye, values[run])
                groups += self._by_session(eye, served, samples.session, unit)
        return groups

    def _continue(self, eye: int, run: Floats) -> None:
        """Take the next rows that share a key. Other rows than a visit's own end it."""
        if len(run) == 0:
            return
        earlier = self.under_way.pop(eye, None)
        if earlier is not None and (earlier[0, _KEY] == run[0, _KEY]).all():
            run = np.vstack([earlier, run])
        elif earlier is not None:
            self._add(eye, [np.median(earlier, 0)])
            self.ended[eye] = self.ended[eye][-_MAX_VISITS:]
        if _is_visit(run):
            self.under_way[eye] = run[-_MAX_ROWS_OF_VISIT:]

    def _add(self, eye: int, visits: list[Floats]) -> None:
        if visits:
            self.ended[eye] = np.vstack([self.ended.get(eye, np.zeros((0, 5))), *visits])
            for key in [key for key in self._fits if key[0] == eye]:
                del self._fits[key]

    def _by_session(
        self, eye: int, rows: Codes, sessions: Codes, unit: Unit
    ) -> list[tuple[Codes, _Fit]]:
        if eye not in self.ended or len(rows) == 0:
            return []
        groups = []
        for of_session in group_rows(sessions[rows]):
            session = int(sessions[rows[of_session[0]]])
            if (eye, session) not in self._fits:
                visits = self.ended[eye]
                own = visits[visits[:, _SESSION] == session]
                self._fits[eye, session] = _Fit(own if len(own) > 0 else visits, unit)
            groups.append((rows[of_session], self._fits[eye, session]))
        return groups


def apply_calibration_rows(
    outcome: Outcome, samples: Samples, unit: Unit, visits: Visits, *, online: bool
) -> None:
    """Replace the shifts of each eye that has calibration rows, with an offset and a gain."""
    has_target = samples.calibrates & np.isfinite(samples.truth).all(1)
    targets = np.where(has_target[:, None], samples.truth, np.nan)
    for rows, fit in visits.fits_for(samples, targets, outcome.distrust, unit, online=online):
        points = fit.unwrap(samples.points[rows])
        # An offset that the scatter of the visits explains is no bias. One visit shows no scatter.
        error_variance = np.nan_to_num(fit.line.residual_variance) / fit.count
        by_chance = fit.mean_shift - shrunk(fit.mean_shift, error_variance)
        outcome.shifts[rows] = fit.line.apply(points) - points - by_chance
        outcome.hold[rows] = Reason.CALIBRATED


def correct_by_common_point(
    samples: Samples, reference: Reference, visits: Visits, *, online: bool
) -> Outcome:
    """Remove the bias that shows where everyone looked at `reference.field.mean` (Eq. 10)."""
    assert reference.noise_ratio is not None
    reasons, field = distrust(samples, reference), reference.field
    targets = np.where(samples.fits[:, None], field.mean, np.nan)
    shifts, hold = np.zeros((len(samples), 2)), np.full(len(samples), Reason.SHORT, np.uint8)
    for rows, fit in visits.fits_for(samples, targets, reasons, field.unit, online=online):
        offset = -fit.mean_shift - reference.shared_bias
        too_far = is_far(offset[None], reference.between_sd, reference)
        hold[rows] = first_reason((too_far, Reason.FAR))
        if not too_far:
            bias_share = fit.count / (fit.count + reference.noise_ratio)
            shifts[rows] = -reference.shared_bias - bias_share * offset
    return Outcome(shifts, reasons, hold)


def _is_visit(run: Floats) -> bool:
    return len(run) > 0 and bool(np.isfinite(run[0, _TARGET]).all())
