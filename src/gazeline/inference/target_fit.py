"""This module fits each eye's gain and offset to the targets that a person looked at.

They are fitted in the eye's virtual camera, so that they hold as the head moves. A fit is judged on
the places that it left out.
"""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np

from gazeline.geometry.angles import Floats, angular_error_deg, to_angles
from gazeline.geometry.screen import Screen, point_px
from gazeline.inference.face_gaze import Eye, combine_eyes
from gazeline.inference.profile import Correction, Pair, TargetError, correct_eyes
from gazeline.media.targets import require_same_direction
from gazeline.refinement.robust_fit import robust_fit

# For each point of the screen, the eyes in each frame in which the person looked at it.
type Fixations = Mapping[Pair, Sequence[Sequence[Eye]]]
# By side and point, an eye's predicted and true direction, as one (2, 2) array.
type Directions = Mapping[str, Mapping[Pair, Floats]]

_MIN_OUTLIER_DEG = 3.0  # a smaller residual is a webcam's usual error, and not a missed target
_POOR_DEG = 5.0  # At 60 cm this is 5 cm, or half of the step between nine targets on a laptop.


@dataclass(frozen=True)
class TargetFit:
    """This is what one recording's targets say about a person's eyes."""

    directions: Directions
    errors: list[TargetError]

    @classmethod
    def of(cls, fixations: Fixations, screen: Screen) -> Self:
        """Score each point with a fit that saw none of its frames, however often it was shown.

        Raises:
            GazelineError: The eyes do not follow the targets.
        """
        directions = _median_directions(fixations, screen)
        pairs_deg: list[Floats] = []
        for by_point in directions.values():
            pairs_deg += by_point.values()
        predicted_deg, true_deg = np.stack(pairs_deg, axis=1)
        require_same_direction(predicted_deg, true_deg)

        errors = []
        for target_px, frames in fixations.items():
            corrections = fit_corrections([directions], without_px=target_px)
            before_deg, before_px = _mean_error(target_px, frames, {}, screen)
            after_deg, after_px = _mean_error(target_px, frames, corrections, screen)
            errors.append(
                TargetError(
                    point_px=target_px,
                    frames=len(frames),
                    error_deg=(before_deg, after_deg),
                    error_px=(before_px, after_px),
                )
            )
        return cls(directions, errors)

    @property
    def error_deg(self) -> Pair:
        """Return the mean error over the places, without calibration and when each is left out."""
        before_deg = fmean(error.error_deg[0] for error in self.errors)
        return before_deg, fmean(error.error_deg[1] for error in self.errors)

    @property
    def helps(self) -> bool:
        """Return whether the fit is better than none on the places that it left out."""
        before_deg, after_deg = self.error_deg
        return after_deg < before_deg

    @property
    def warning(self) -> str | None:
        """Return what a user must know of a fit that is poor or useless, and otherwise None."""
        before_deg, after_deg = self.error_deg
        sentences = []
        if not self.helps:
            sentences.append(
                f"The fit is not kept, since it errs by {after_deg:.1f}° on left-out targets, and "
                f"no fit by {before_deg:.1f}°."
            )
        if min(self.error_deg) > _POOR_DEG:
            sentences.append(
                f"The calibration is poor: gaze is still {min(self.error_deg):.1f}° off. Record "
                "again, nearer to the camera and with more light on the face."
            )
        return " ".join(sentences) if sentences else None

    def corrections(self, without_px: Pair | None = None) -> dict[str, Correction]:
        """Return each eye's correction by its side, or none if the fit does not help."""
        return fit_corrections([self.directions], without_px) if self.helps else {}


def fit_corrections(
    recordings: Sequence[Directions], without_px: Pair | None = None
) -> dict[str, Correction]:
    """Fit each eye to the targets of one person's recordings, except those at one point."""
    pairs_deg: dict[str, list[Floats]] = defaultdict(list)
    for directions in recordings:
        for side, by_point in directions.items():
            pairs_deg[side] += [pair for at_px, pair in by_point.items() if at_px != without_px]
    corrections = {}
    for side, of_side_deg in pairs_deg.items():
        if of_side_deg:
            predicted_deg, true_deg = np.stack(of_side_deg, axis=1)
            fit = robust_fit(predicted_deg, true_deg, min_outlier=_MIN_OUTLIER_DEG)
            corrections[side] = Correction(gain=fit.gain.tolist(), offset_deg=fit.offset.tolist())
    return corrections


def _median_directions(fixations: Fixations, screen: Screen) -> Directions:
    """Reduce each point's frames to their median, so that a glance away does not count."""
    medians: dict[str, dict[Pair, Floats]] = defaultdict(dict)
    for target_px, frames in fixations.items():
        target_mm = screen.to_camera_mm(target_px)
        pairs_deg = defaultdict(list)
        for eye in itertools.chain.from_iterable(frames):
            true_deg = eye.view.label_deg(target_mm - eye.view.centre_mm)
            pairs_deg[eye.side].append([eye.gaze_deg, true_deg])
        for side, of_side_deg in pairs_deg.items():
            medians[side][target_px] = np.median(of_side_deg, axis=0)
    return medians


def _mean_error(
    target_px: Pair,
    frames: Sequence[Sequence[Eye]],
    corrections: Mapping[str, Correction],
    screen: Screen,
) -> tuple[float, float | None]:
    """Return the mean error in degrees, and in pixels if any ray meets the screen's plane."""
    rays = [combine_eyes(correct_eyes(eyes, corrections)) for eyes in frames]
    origins_mm = np.array([ray.origin_mm for ray in rays])
    gaze_deg = np.array([ray.gaze_deg for ray in rays])
    true_deg = to_angles(screen.to_camera_mm(target_px) - origins_mm)
    error_deg = float(angular_error_deg(gaze_deg, true_deg).mean())
    points_px = point_px(screen.projection(origins_mm), gaze_deg)
    errors_px = np.linalg.norm(points_px - target_px, axis=1)
    errors_px = errors_px[np.isfinite(errors_px)]
    return error_deg, float(errors_px.mean()) if len(errors_px) else None
